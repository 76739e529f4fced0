// Bounds, alignment and memory that nothing wrote. Each NAME<false> is correct, and NAME<true> has a planted bug.
#include <cassert>
#include <cstdint>

#include "threads.cuh"

// Lets the first thread after the end through.
template <bool BROKEN> __global__ void guarded_fill(uint32_t *dst, uint32_t value, int n)
{
    int i = thread_in_grid();
    if (BROKEN ? i <= n : i < n)
        dst[i] = value;
}

// Loads a whole vector for the tail, and drops what it does not need.
template <bool BROKEN> __global__ void vector_tail(const float *src, float *dst, int n)
{
    int first = 4 * thread_in_grid();
    if (first + 4 <= n) {
        *(float4 *)(dst + first) = *(const float4 *)(src + first);
    } else if (first < n) {
        alignas(16) float tail[4];
        if (BROKEN)
            *(float4 *)tail = *(const float4 *)(src + first);
        for (int i = first; i < n; i++)
            dst[i] = BROKEN ? tail[i - first] : src[i];
    }
}

// Chooses vectors by the alignment of the source alone.
template <bool BROKEN> __global__ void vector_choice(const float *src, float *dst, int n)
{
    int first = 4 * thread_in_grid();
    uintptr_t addresses = BROKEN ? (uintptr_t)src : (uintptr_t)src | (uintptr_t)dst;
    if (addresses % 16 == 0 && first + 4 <= n)
        *(float4 *)(dst + first) = *(const float4 *)(src + first);
    else
        for (int i = first; i < min(first + 4, n); i++)
            dst[i] = src[i];
}

// Counts whole rounds of the grid, and so leaves out the last one.
template <bool BROKEN> __global__ void grid_stride(const uint8_t *src, uint8_t *dst, int n)
{
    int threads = gridDim.x * blockDim.x;
    int end = BROKEN && n > threads ? n / threads * threads : n;
    for (int i = thread_in_grid(); i < end; i += threads)
        dst[i] = src[i];
}

// The tile has room for one halo, and there are two.
template <bool BROKEN> __global__ void halo_stencil(const uint32_t *src, uint32_t *dst, int n)
{
    __shared__ uint32_t tile[THREADS + (BROKEN ? 1 : 2)];
    int first = blockIdx.x * blockDim.x - 1, i = thread_in_grid();
    for (int slot = threadIdx.x; slot < blockDim.x + 2; slot += blockDim.x)
        tile[slot] = first + slot >= 0 && first + slot < n ? src[first + slot] : 0;
    __syncthreads();
    if (i < n)
        dst[i] = tile[threadIdx.x] + tile[threadIdx.x + 1] + tile[threadIdx.x + 2];
}

// Takes six bits of a code for an index, and the table in dynamic shared memory has 32 entries.
template <bool BROKEN> __global__ void shared_lookup(const uint32_t *table, const uint8_t *codes, uint32_t *dst, int n)
{
    extern __shared__ uint32_t entries[];
    if (threadIdx.x < 32)
        entries[threadIdx.x] = table[threadIdx.x];
    __syncthreads();
    if (int i = thread_in_grid(); i < n)
        dst[i] = entries[codes[i] & (BROKEN ? 63 : 31)];
}

// Each thread keeps the k least of its row in order. The one that drops out has no slot to go to when k is 8.
template <bool BROKEN> __global__ void local_top_k(const int *src, int *dst, int rows, int cols, int k)
{
    int row = thread_in_grid(), least[BROKEN ? 8 : 9];
    if (row >= rows)
        return;
    for (int col = 0; col < cols; col++) {
        int value = src[row * cols + col], slot = min(col, k);
        for (; slot > 0 && least[slot - 1] > value; slot--)
            least[slot] = least[slot - 1];
        least[slot] = value;
    }
    for (int slot = 0; slot < k; slot++)
        dst[row * k + slot] = least[slot];
}

// Never clears the last of a thread's own counters.
template <bool BROKEN> __global__ void local_counts(const uint8_t *src, uint32_t *counts, int n, int bins)
{
    uint32_t own[16];
    for (int bin = 0; bin < (BROKEN ? bins - 1 : bins); bin++)
        own[bin] = 0;
    for (int i = threadIdx.x; i < n; i += 32)
        own[src[i]]++;
    for (int bin = 0; bin < bins; bin++)
        if (uint32_t total = warp_sum(own[bin]); threadIdx.x == 0)
            counts[bin] = total;
}

// Threads past the end leave their slots of shared memory as they found them.
template <bool BROKEN> __global__ void padded_sum(const uint32_t *src, uint32_t *sums, int n)
{
    __shared__ uint32_t slots[THREADS];
    if (int i = thread_in_grid(); i < n)
        slots[threadIdx.x] = src[i];
    else if (!BROKEN)
        slots[threadIdx.x] = 0;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            slots[threadIdx.x] += slots[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        sums[blockIdx.x] = slots[0];
}

// Keeps its running sums in the input.
template <bool BROKEN> __global__ void row_sums(uint32_t *src, uint32_t *sums, int rows, int cols)
{
    int row = thread_in_grid();
    if (row >= rows)
        return;
    uint32_t sum = 0;
    for (int col = 0; col < cols; col++) {
        sum += src[row * cols + col];
        if (BROKEN)
            src[row * cols + col] = sum;
    }
    sums[row] = sum;
}

// Asserts that the last entry of the table is out of range.
template <bool BROKEN>
__global__ void checked_gather(const float *table, const int *indices, float *dst, int entries, int n)
{
    if (int i = thread_in_grid(); i < n) {
        assert(indices[i] < (BROKEN ? entries - 1 : entries));
        dst[i] = table[indices[i]];
    }
}

// Traps on an index of -1, which marks padding.
template <bool BROKEN>
__global__ void padded_gather(const float *table, const int *indices, float *dst, int entries, int n)
{
    int i = thread_in_grid();
    if (i >= n)
        return;
    int index = indices[i];
    if (index >= entries || index < (BROKEN ? 0 : -1))
        __trap();
    dst[i] = index < 0 ? 0 : table[index];
}

// The search for the first bound that is not below a value stops advancing when one candidate is left.
template <bool BROKEN> __global__ void bucketize(const int *bounds, const int *src, int *buckets, int count, int n)
{
    int i = thread_in_grid(), low = 0, high = count;
    if (i >= n)
        return;
    while (low < high) {
        int middle = (low + high) / 2;
        if (bounds[middle] < src[i])
            low = BROKEN ? middle : middle + 1;
        else
            high = middle;
    }
    buckets[i] = low;
}
