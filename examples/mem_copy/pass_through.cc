// Copies a line of elements on an AI Engine core, one 64-byte vector at a time.
#include <aie_api/aie.hpp>
#include <stdint.h>

#if BIT_WIDTH == 8
using element = uint8_t;
#elif BIT_WIDTH == 16
using element = int16_t;
#else
using element = int32_t;
#endif

constexpr int lanes = 64 / sizeof(element);

extern "C" void pass_through_line(element *restrict in, element *restrict out, int32_t count) {
  AIE_PREPARE_FOR_PIPELINING
  AIE_LOOP_MIN_ITERATION_COUNT(6)
  for (int done = 0; done < count; done += lanes)
    aie::store_v(out + done, aie::load_v<lanes>(in + done));
}

// The same loop, promising only what every caller keeps to.
extern "C" void pass_through_line_fixed(element *restrict in, element *restrict out, int32_t count) {
  AIE_PREPARE_FOR_PIPELINING
  AIE_LOOP_MIN_ITERATION_COUNT(1)
  for (int done = 0; done < count; done += lanes)
    aie::store_v(out + done, aie::load_v<lanes>(in + done));
}
