/* Copies one line. The element type comes from a macro, and without it is 32 bits wide. */
#include <stdint.h>

#if BIT_WIDTH == 8
typedef uint8_t element;
#elif BIT_WIDTH == 16
typedef int16_t element;
#else
typedef int32_t element;
#endif

void pass_through_line(const element *in, element *out, int32_t elements)
{
    for (int32_t i = 0; i < elements; i++)
        out[i] = in[i];
}
