// Each case copies 64 bytes. The tests find their lines by the comments.
#include <aie_api/aie.hpp>

extern "C" void memory(int which, uint8 *restrict in, uint8 *restrict out) {
  v64uint8 value;
  switch (which) {
  case 0:
    aie::store_v(out, aie::load_v<64>(in)); // functions
    break;
  case 1:
    *(v64uint8 *)out = *(v64uint8 *)in; // pointers
    break;
  case 2:
    *(v16int32 *)out = add(*(v16int32 *)in, broadcast_to_v16int32(0)); // operands
    break;
  case 3:
    *aie::begin_vector<64>(out) = *aie::cbegin_restrict_vector<64>(in); // iterators
    break;
  case 4:
    value.load(in), value.store(out); // methods
    break;
  case 5:
    for (int at = 0; at < 64; at += 16) aie::store_v(out + at, aie::load_v<16>(in + at)); // narrow
    break;
  case 6:
    aie::store_unaligned_v(out, aie::load_unaligned_v<64>(in)); // unaligned
  }
}
