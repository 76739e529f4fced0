#include <aie_api/aie.hpp>
#include <aie_api/operators.hpp>
#include <aie_api/utils.hpp>

using namespace aie;
using namespace aie::operators;

// The tests know each case by its comment.
static v32int16 operation(int which, v32int16 a, v32int16 b) {
  switch (which) {
  case 0: return a + b; // add
  case 1: return sub(7, b); // sub
  case 2: return clamp(max(a, b), -100, 20000); // clamp
  case 3: return select(a, 5, lt(a, b) & ~mask<32>::from_uint32(1)); // select
  case 4: return bit_xor(downshift(a, 3), logical_downshift(upshift(b, 1), 2)); // bits
  case 5: return shuffle_down_fill(a, b, 3); // down
  case 6: return shuffle_up_fill(a, b, 3); // up
  case 7: return shuffle_up_replicate(shuffle_down_rotate(reverse(a), 5), 2); // rotate
  case 8: return transpose(a, 4, 8); // transpose
  case 9: return concat(filter_even(a, 2), filter_odd(b)); // filter
  case 10: return interleave_zip(a, b, 2).second; // zip
  case 11: return interleave_unzip(a, b, 4).second; // unzip
  case 12: return shuffle(a, b, T16_2x32_hi); // shuffle
  case 13: return shift_bytes(a, b, 6); // shift_bytes
  case 14: return a.insert(1, b.extract<8>(3)); // insert
  case 15: return broadcast<int16, 32>(reduce_add(a) ^ reduce_max(b) ^ reduce_min(b)); // reduce
  case 16: return msc(mul(a, b), b, int16(3)).to_vector<int16>(4); // multiply
  case 17: return accumulate<32>(b, 2, a, b).to_vector<int16>(); // accumulate
  case 18: return sliding_mul_xy_ops<32, 2, 1, 1, int16, int16>::mul(b, 4, a, 1).to_vector<int16>(); // sliding
  case 19: return a.cast_to<int8>().extract<32>(1).unpack(); // unpack
  case 20: return abs(a); // abs
  case 21: set_saturation(saturation_mode::saturate); return (accum<acc32, 32>(a, 1) + b).to_vector<int16>(); // saturate
  case 22: return shuffle(a, T16_8x4); // shuffle_one
  case 23: return sliding_mac<32, 1>(sliding_mul<32, 1>(b, 0, a, 0), b, 1, a, 2).to_vector<int16>(); // sliding_twice
  case 24: unroll_times<3>([&](auto at) { a[at] = b[at + 1]; }); return a; // unroll
  default: // matrices
    mmul<4, 4, 8, int16, int16> product;
    product.mac(a.extract<16>(0), b);
    return product.to_vector<int16>();
  }
}

extern "C" void operations(int which, const int16 *a, const int16 *b, int16 *out) {
  store_v(out, operation(which, load_v(a), load_v(b)));
}

// Rounds in one mode, or in the mode that a call starts with, and leaves another mode behind.
template <class Real> void rounding(int mode, const int16 *whole, int16 *eighths, const Real *real, bfloat16 *narrowed) {
  constexpr rounding_mode modes[] = {
      rounding_mode::floor, rounding_mode::ceil, rounding_mode::symmetric_floor, rounding_mode::symmetric_ceil,
      rounding_mode::negative_inf, rounding_mode::positive_inf, rounding_mode::symmetric_zero,
      rounding_mode::symmetric_inf, rounding_mode::conv_even};
  if (mode >= 0) set_rounding(modes[mode]);
  store_v(eighths, accum<acc32, 32>(load_v(whole)).to_vector<int16>(3));
  *(v16bfloat16 *)narrowed = aie::mul(load_v<16>(real), 1.0f);
  set_rounding(rounding_mode::ceil);
}

extern "C" void rounding(int mode, const int16 *whole, int16 *eighths, const float *real, bfloat16 *narrowed) {
  rounding<float>(mode, whole, eighths, real, narrowed);
}

// A table of 16 entries, each eight of which are stored twice.
extern "C" void look_up(const uint16 *table, const uint8 *indices, uint16 *out) {
  parallel_lookup<uint8, lut<4, uint16>> lookup(lut<4, uint16>(16, table, table), 3);
  store_v(out, lookup.fetch(load_v<16>(indices)));
}

// Widens 64 signed and then 32 unsigned 4-bit integers, as a dequantising kernel does.
extern "C" void nibbles(const int4 *packed, bfloat16 *out) {
  store_v(out, to_float<bfloat16>(unpack(unpack(load_v<64>(packed))), 0));
  vector<uint4, 32> second = load_v<16>((const uint8 *)(packed + 32)).cast_to<uint4>();
  store_v(out + 64, to_float<bfloat16>(second.unpack().unpack(), 0));
}
