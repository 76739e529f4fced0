// Narrow floats. Each NAME<false> is correct, and NAME<true> has a planted bug.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include "threads.cuh"

// Rounds the odd element at the end towards zero.
template <bool BROKEN> __global__ void bf16_pairs(const float *src, __nv_bfloat16 *dst, int n)
{
    int i = 2 * thread_in_grid();
    if (i + 1 < n)
        *(__nv_bfloat162 *)(dst + i) = __floats2bfloat162_rn(src[i], src[i + 1]);
    else if (i < n)
        dst[i] = BROKEN ? __float2bfloat16_rz(src[i]) : __float2bfloat16_rn(src[i]);
}

// Turns what is too large into NaN, and not into 448.
template <bool BROKEN> __global__ void fp8_saturation(const __nv_bfloat16 *src, __nv_fp8_storage_t *dst, int n)
{
    if (int i = thread_in_grid(); i < n)
        dst[i] = __nv_cvt_float_to_fp8(__bfloat162float(src[i]), BROKEN ? __NV_NOSAT : __NV_SATFINITE, __NV_E4M3);
}
