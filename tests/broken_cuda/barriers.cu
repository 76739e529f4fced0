// Order within a block and within a warp. Each NAME<false> is correct, and NAME<true> has a planted bug.
#include "threads.cuh"

// Reads the tile with no barrier after the writes.
template <bool BROKEN> __global__ void staged_reverse(const uint32_t *src, uint32_t *dst, int n)
{
    __shared__ uint32_t tile[THREADS];
    int first = blockIdx.x * THREADS, count = min(THREADS, n - first), t = threadIdx.x;
    if (t < count)
        tile[t] = src[first + t];
    if (!BROKEN)
        __syncthreads();
    if (t < count)
        dst[n - first - count + t] = tile[count - 1 - t];
}

// Fills the tile again while the other warp may still be reading it.
template <bool BROKEN> __global__ void reused_tile(const uint32_t *src, uint32_t *dst, int n)
{
    __shared__ uint32_t tile[THREADS];
    for (int first = 0, t = threadIdx.x; first < n; first += THREADS) {
        int count = min(THREADS, n - first);
        if (t < count)
            tile[t] = src[first + t];
        __syncthreads();
        if (t < count)
            dst[n - first - count + t] = tile[count - 1 - t];
        if (!BROKEN)
            __syncthreads();
    }
}

// Takes the lanes of a warp to run in step, which they have not since Volta.
template <bool BROKEN> __global__ void warp_tail(const uint32_t *src, uint32_t *sums, int n)
{
    __shared__ uint32_t slots[THREADS];
    int i = thread_in_grid(), t = threadIdx.x;
    slots[t] = i < n ? src[i] : 0;
    __syncthreads();
    if (t >= 32)
        return;
    for (int half = 32; half > 0; half /= 2) {
        if (t < half)
            slots[t] += slots[t + half];
        if (!BROKEN)
            __syncwarp();
    }
    if (t == 0)
        sums[blockIdx.x] = slots[0];
}

// A lane that has no neighbour at some distance gets its own value from the shuffle, and one such lane adds it.
template <bool BROKEN> __global__ void shuffle_scan(const uint32_t *src, uint32_t *dst, int n)
{
    uint32_t carry = 0;
    for (int first = 0, lane = threadIdx.x; first < n; first += 32) {
        uint32_t value = first + lane < n ? src[first + lane] : 0;
        for (int distance = 1; distance < 32; distance *= 2) {
            uint32_t below = __shfl_up_sync(ALL_LANES, value, distance);
            if (lane >= (BROKEN ? distance - 1 : distance))
                value += below;
        }
        if (first + lane < n)
            dst[first + lane] = carry + value;
        carry += __shfl_sync(ALL_LANES, value, 31);
    }
}

// Stores the votes of a last warp only if that warp is full.
template <bool BROKEN> __global__ void packed_signs(const int *src, uint32_t *words, int n)
{
    int i = thread_in_grid();
    uint32_t votes = __ballot_sync(ALL_LANES, i < n && src[i] < 0);
    if (i < n && i % 32 == (BROKEN ? 31 : 0))
        words[i / 32] = votes;
}

// Lanes past the end skip a shuffle that names them, and wait at the block's barrier for those that wait for them.
template <bool BROKEN> __global__ void divergent_shuffle(const uint32_t *src, uint32_t *sums, int n)
{
    __shared__ uint32_t of_warp[THREADS / 32];
    int i = thread_in_grid();
    uint32_t sum = i < n ? src[i] : 0;
    if (!BROKEN || i < n)
        sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0)
        of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0)
        sums[blockIdx.x] = of_warp[0] + of_warp[1];
}

// Counts in shared memory with a plain increment.
template <bool BROKEN> __global__ void shared_counts(const uint8_t *src, uint32_t *counts, int n, int bins)
{
    __shared__ uint32_t of_block[16];
    if (threadIdx.x < bins)
        of_block[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        if (BROKEN)
            of_block[src[i]]++;
        else
            atomicAdd(&of_block[src[i]], 1);
    __syncthreads();
    if (threadIdx.x < bins)
        counts[threadIdx.x] = of_block[threadIdx.x];
}

// One warp loads and the other stores. The storing warp says that the slots are free after every round but the first.
template <bool BROKEN> __global__ void named_barriers(const uint32_t *src, uint32_t *dst, int n)
{
    constexpr int FULL = 1, FREE = 2;
    __shared__ uint32_t slots[32];
    for (int first = 0, lane = threadIdx.x % 32; first < n; first += 32) {
        if (threadIdx.x < 32) {
            if (first > 0)
                asm volatile("bar.sync %0, 64;" ::"n"(FREE) : "memory");
            if (first + lane < n)
                slots[lane] = src[first + lane];
            asm volatile("bar.arrive %0, 64;" ::"n"(FULL) : "memory");
        } else {
            asm volatile("bar.sync %0, 64;" ::"n"(FULL) : "memory");
            if (first + lane < n)
                dst[first + lane] = slots[lane];
            if (first + 32 < n && !(BROKEN && first == 0))
                asm volatile("bar.arrive %0, 64;" ::"n"(FREE) : "memory");
        }
    }
}

// The same through mbarriers. The storing warp frees the slots before it has read them.
template <bool BROKEN> __global__ void early_release(const uint32_t *src, uint32_t *dst, int n)
{
    __shared__ uint32_t slots[32];
    __shared__ uint64_t full, empty;
    mbarrier_init(&full, 32);
    mbarrier_init(&empty, 32);
    for (int round = 0, lane = threadIdx.x % 32; 32 * round < n; round++) {
        int i = 32 * round + lane;
        if (threadIdx.x < 32) {
            if (round > 0)
                mbarrier_wait(&empty, (round - 1) % 2);
            if (i < n)
                slots[lane] = src[i];
            mbarrier_arrive(&full);
        } else {
            mbarrier_wait(&full, round % 2);
            if (BROKEN)
                mbarrier_arrive(&empty);
            if (i < n)
                dst[i] = slots[lane];
            if (!BROKEN)
                mbarrier_arrive(&empty);
        }
    }
}
