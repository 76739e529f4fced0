#include <immintrin.h>
#include <string.h>

#include "cases.h"

static volatile __m256i wide;
static volatile __m128i narrow;
static volatile __m128 floats;

static __m256i first(int count) { return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)); }

void f(const char *src, char *dst, int which, int by)
{
    const int *in = (const int *)src;
    int *out = (int *)dst;
    const __m256i indices = _mm256_setr_epi32(7, 0, 1, 8, -1, 1 << 30, 2, 3);
    const __m128i last = _mm256_castsi256_si128(first(1));
    switch (which) {
    default:
    CASE(maskload) wide = _mm256_maskload_epi32(in + 5, first(3 + by));
    CASE(maskload_before) wide = _mm256_maskload_epi32(in - 2, ~first(2 - by));
    CASE(maskload_pd) wide = (__m256i)_mm256_maskload_pd((double *)src + 3, first(3 + by));
    CASE(maskstore) _mm_maskstore_ps((float *)dst + 7, _mm256_castsi256_si128(first(1 + by)), floats);
    CASE(maskmoveu) _mm_maskmoveu_si128(narrow, last, dst + 28 + by);
    CASE(gather) wide = _mm256_mask_i32gather_epi32(wide, in, indices, first(3 + by), 4);
    CASE(gather_wide) narrow = _mm256_i64gather_epi32(in, _mm256_setr_epi64x(0, 28, -by, 3), 1);
    CASE(gather_pairs) narrow = _mm_i32gather_epi64((long long *)src, _mm_setr_epi32(0, 3 + by, 99, 99), 8);
    CASE(lddqu) narrow = _mm_lddqu_si128((__m128i *)(src + 16 + by));
    CASE(stream_load) narrow = _mm_stream_load_si128((__m128i *)src + 1 + by);
    CASE(stream) _mm256_stream_si256((__m256i *)dst + by, wide);
    CASE(stream_si32) _mm_stream_si32(out + 7 + by, 1);
    CASE(loadh) floats = _mm_loadh_pi(floats, (__m64 *)(src + 24 + by));
    CASE(storel) _mm_storel_pi((__m64 *)(dst + 24 + by), floats);
    CASE(loadu_si32) narrow = _mm_loadu_si32(src + 28 + by);
    CASE(broadcast) floats = _mm_broadcast_ss((float *)src + 7 + by);
    CASE(asm_load) __asm__ volatile("vpmovzxbw 8(%0,%1,1), %%ymm0" : : "r"(src), "r"(8l + by) : "xmm0");
    CASE(asm_store) __asm__ volatile("xor %%eax, %%eax; 1: lock; incw 30(%0); prefetcht0 99(%0)" : : "r"(dst + by) : "eax", "memory");
    CASE(asm_repeated) { long n = 32 + by; char *to = dst; __asm__ volatile("rep stosb" : "+D"(to), "+c"(n) : "a"(0) : "memory"); }
    CASE(asm_state) { long carry = 0; __asm__ volatile("stc; vmovdqu (%1), %%ymm0; adc %0, %0" : "+r"(carry) : "r"(src + by) : "xmm0"); if (!carry) __builtin_trap(); }
    CASE(flushing) _mm_setcsr(_mm_getcsr() | 0x8040);
    }
    memcpy(dst, src, 32);
}
