// Order between blocks. Each NAME<false> is correct, and NAME<true> has a planted bug.
#include "threads.cuh"

// Reverses in place, with a barrier between the loads and the stores that holds only within a block.
template <bool BROKEN> __global__ void reverse_in_place(uint32_t *data, int n)
{
    int i = thread_in_grid();
    if (BROKEN) {
        uint32_t opposite = i < n ? data[n - 1 - i] : 0;
        __syncthreads();
        if (i < n)
            data[i] = opposite;
    } else if (i < n / 2) {
        uint32_t own = data[i];
        data[i] = data[n - 1 - i];
        data[n - 1 - i] = own;
    }
}

// Each block of one warp adds its sum to the total with a plain addition.
template <bool BROKEN> __global__ void atomic_total(const uint32_t *src, uint32_t *total, int n)
{
    int i = thread_in_grid();
    uint32_t sum = warp_sum(i < n ? src[i] : 0);
    if (threadIdx.x != 0)
        return;
    if (BROKEN)
        *total += sum;
    else
        atomicAdd(total, sum);
}

// The block with the last ticket adds up the sums of all. A block takes its ticket before it has stored its sum.
template <bool BROKEN>
__global__ void last_block(const uint32_t *src, uint32_t *total, uint32_t *tickets, uint32_t *sums, int n)
{
    int i = thread_in_grid();
    uint32_t sum = warp_sum(i < n ? src[i] : 0);
    if (threadIdx.x != 0)
        return;
    if (!BROKEN)
        sums[blockIdx.x] = sum;
    __threadfence();
    bool is_last = atomicInc(tickets, gridDim.x - 1) == gridDim.x - 1;
    if (BROKEN)
        sums[blockIdx.x] = sum;
    if (is_last) {
        __threadfence();
        for (int block = 0; block < gridDim.x; block++)
            *total += sums[block];
    }
}

__device__ inline void acquire(uint32_t *lock)
{
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
}

__device__ inline void release(uint32_t *lock)
{
    __threadfence();
    atomicExch(lock, 0);
}

// Reads the total before it holds the lock.
template <bool BROKEN> __global__ void locked_total(const uint32_t *src, uint32_t *total, uint32_t *lock, int n)
{
    int i = thread_in_grid();
    uint32_t sum = warp_sum(i < n ? src[i] : 0);
    if (threadIdx.x != 0)
        return;
    if (BROKEN)
        sum += *total;
    acquire(lock);
    *total = BROKEN ? sum : *total + sum;
    release(lock);
}

// A block that has nothing larger returns with the lock held.
template <bool BROKEN> __global__ void leaked_lock(const uint32_t *src, uint32_t *largest, uint32_t *lock, int n)
{
    int i = thread_in_grid();
    uint32_t own = __reduce_max_sync(ALL_LANES, i < n ? src[i] : 0);
    if (threadIdx.x != 0)
        return;
    acquire(lock);
    if (own > *largest)
        *largest = own;
    else if (BROKEN && blockIdx.x + 1 < gridDim.x)
        return;
    release(lock);
}

// Each block waits for its turn to add to the sum of those before it, and passes the turn on before it has done so.
template <bool BROKEN>
__global__ void chained_total(const uint32_t *src, uint32_t *total, volatile uint32_t *turn, int n)
{
    int i = thread_in_grid();
    uint32_t sum = warp_sum(i < n ? src[i] : 0), next = (blockIdx.x + 1) % gridDim.x;
    if (threadIdx.x != 0)
        return;
    while (*turn != blockIdx.x) {}
    if (BROKEN)
        *turn = next;
    __threadfence();
    *total += sum;
    __threadfence();
    if (!BROKEN)
        *turn = next;
}
