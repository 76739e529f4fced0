#include <immintrin.h>
#include <string.h>

#include "cases.h"

static volatile __m512i wide;
static volatile __m128i narrow;
static volatile __m512 floats;

void f(const char *src, char *dst, int which, int by)
{
    const __m512i indices = _mm512_setr_epi32(7, 0, 1, 8, -1, 1 << 30, 2, 3, 9, 9, 9, 9, 9, 9, 9, 9);
    const unsigned three = (8 << by) - 1;
    switch (which) {
    default:
    CASE(load_bytes) wide = _mm512_maskz_loadu_epi8((1ull << (32 + by)) - 1, src);
    CASE(load_top) wide = _mm512_maskz_loadu_epi8(3ull << 62, src - 32 + by);
    CASE(load_narrow) narrow = _mm_maskz_loadu_epi16(three, src + 26);
    CASE(load_scalar) narrow = (__m128i)_mm_maskz_load_ss(by, (float *)src + 8);
    CASE(store_floats) _mm512_mask_storeu_ps(dst + 20, three, floats);
    CASE(store_truncated) _mm512_mask_cvtepi32_storeu_epi8(dst + 29, three, wide);
    CASE(store_saturated) _mm512_mask_cvtusepi64_storeu_epi16(dst + 26, three, wide);
    CASE(expand) wide = _mm512_maskz_expandloadu_epi32(three << 9, src + 20);
    CASE(compress) _mm512_mask_compressstoreu_epi64(dst + 8, three << 2, wide);
    CASE(gather) wide = _mm512_mask_i32gather_epi32(wide, three, indices, src, 4);
    CASE(scatter) _mm512_mask_i32scatter_epi32(dst, three, indices, wide, 4);
    CASE(mask) narrow = _mm_maskz_mov_epi8(_load_mask16((__mmask16 *)(src + 30 + by)), narrow);
    CASE(asm_converted) __asm__ volatile("kmovw %1, %%k1; vcvtph2ps (%0), %%zmm0%{%%k1%}" : : "r"(src + 26), "r"(three) : "xmm0", "k1");
    CASE(asm_halved) __asm__ volatile("kmovw %1, %%k1; vcvtps2ph $0, %%zmm0, (%0)%{%%k1%}" : : "r"(dst + 26), "r"(three) : "memory", "k1");
    CASE(asm_broadcast) __asm__ volatile("vaddps (%0)%{1to16%}, %%zmm0, %%zmm0" : : "r"(src + 28 + by) : "xmm0");
    CASE(asm_state) { int kept; __asm__ volatile("kmovw %2, %%k2; vpbroadcastd %2, %%zmm20; vmovdqu8 (%1), %%xmm0%{%%k2%}; vpcmpeqd %%zmm20, %%zmm20, %%k1%{%%k2%}; kmovw %%k1, %0" : "=r"(kept) : "r"(src + 29), "r"(three) : "xmm0", "xmm20", "k1", "k2"); if (kept != three) __builtin_trap(); }
    }
    memcpy(dst, src, 32);
}
