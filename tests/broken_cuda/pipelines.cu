// Asynchronous copies and tensor cores. Each NAME<false> is correct, and NAME<true> has a planted bug.
#include "threads.cuh"

// Copies the first `bytes` of 16, and fills the rest with zeros.
__device__ inline void copy_async(void *shared, const void *global, int bytes)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global), "r"(bytes)
                 : "memory");
    asm volatile("cp.async.commit_group;");
}

template <int PENDING> __device__ void wait_async()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Lets one copy stay in flight in the last round too, where that is the one that it needs.
template <bool BROKEN> __global__ void double_buffer(const uint4 *src, uint4 *dst, int n)
{
    __shared__ uint4 stages[2][32];
    int lane = threadIdx.x, vectors = n / 4;
    if (lane < vectors)
        copy_async(&stages[0][lane], src + lane, 16);
    for (int i = lane, stage = 0; i < vectors; i += 32, stage ^= 1) {
        bool has_next = i + 32 < vectors;
        if (has_next)
            copy_async(&stages[stage ^ 1][lane], src + i + 32, 16);
        if (BROKEN || has_next)
            wait_async<1>();
        else
            wait_async<0>();
        dst[i] = stages[stage][lane];
    }
}

// Copies all 16 bytes of the last vector.
template <bool BROKEN> __global__ void async_tail(const float *src, float *dst, int n)
{
    __shared__ alignas(16) float tile[4 * THREADS];
    int first = 4 * thread_in_grid(), count = min(4, n - first);
    if (count <= 0)
        return;
    copy_async(tile + 4 * threadIdx.x, src + first, BROKEN ? 16 : 4 * count);
    wait_async<0>();
    for (int i = 0; i < count; i++)
        dst[first + i] = tile[4 * threadIdx.x + i];
}

__device__ inline void copy_bulk(void *shared, const void *global, int bytes, uint64_t *barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     shared_address(shared)),
                 "l"(global), "r"(bytes), "r"(shared_address(barrier))
                 : "memory");
}

// Expects the bytes of a whole tile, also for the last one.
template <bool BROKEN> __global__ void expected_bytes(const uint32_t *src, uint32_t *dst, int n)
{
    __shared__ alignas(16) uint32_t tile[THREADS];
    __shared__ uint64_t arrived;
    int first = blockIdx.x * THREADS, count = min(THREADS, n - first);
    mbarrier_init(&arrived, 1);
    if (threadIdx.x == 0) {
        mbarrier_arrive_expecting(&arrived, 4 * (BROKEN ? THREADS : count));
        copy_bulk(tile, src + first, 4 * count, &arrived);
    }
    mbarrier_wait(&arrived, 0);
    if (threadIdx.x < count)
        dst[first + threadIdx.x] = tile[threadIdx.x];
}

// Waits for the first tile alone.
template <bool BROKEN> __global__ void skipped_wait(const uint32_t *src, uint32_t *dst, int n)
{
    __shared__ alignas(16) uint32_t tile[THREADS];
    __shared__ uint64_t arrived;
    mbarrier_init(&arrived, 1);
    for (int first = 0, phase = 0; first < n; first += THREADS, phase ^= 1) {
        int count = min(THREADS, n - first);
        if (threadIdx.x == 0) {
            mbarrier_arrive_expecting(&arrived, 4 * count);
            copy_bulk(tile, src + first, 4 * count, &arrived);
        }
        if (!BROKEN || first == 0)
            mbarrier_wait(&arrived, phase);
        if (threadIdx.x < count)
            dst[first + threadIdx.x] = tile[threadIdx.x];
        __syncthreads();
    }
}

// One warp multiplies 16 x k by k x 8, both f16 with contiguous rows. The rows of A's tile lie PITCH elements apart.
template <int PITCH, bool TRANSPOSE_B> __device__ void multiply(const uint16_t *a, const uint16_t *b, float *c, int k)
{
    __shared__ alignas(16) uint16_t a_tile[16][PITCH], b_tile[16][8];
    int lane = threadIdx.x;
    float sums[4] = {};
    for (int first = 0; first < k; first += 16) {
        for (int i = lane; i < 16 * 16; i += 32)
            a_tile[i / 16][i % 16] = a[i / 16 * k + first + i % 16];
        for (int i = lane; i < 16 * 8; i += 32)
            b_tile[i / 8][i % 8] = b[8 * first + i];
        __syncwarp();
        uint32_t a_part[4], b_part[2], b_row = shared_address(b_tile[lane % 16]);
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a_part[0]), "=r"(a_part[1]), "=r"(a_part[2]), "=r"(a_part[3])
                     : "r"(shared_address(&a_tile[lane % 16][lane / 16 * 8]))
                     : "memory");
        if (TRANSPOSE_B)
            asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                         : "=r"(b_part[0]), "=r"(b_part[1])
                         : "r"(b_row)
                         : "memory");
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                         : "=r"(b_part[0]), "=r"(b_part[1])
                         : "r"(b_row)
                         : "memory");
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(a_part[0]), "r"(a_part[1]), "r"(a_part[2]), "r"(a_part[3]), "r"(b_part[0]), "r"(b_part[1]));
        __syncwarp();
    }
    for (int i = 0; i < 4; i++)
        c[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = sums[i];
}

// Gives mma the rows of B, where it takes columns.
template <bool BROKEN> __global__ void fragment_layout(const uint16_t *a, const uint16_t *b, float *c, int k)
{
    multiply<16, !BROKEN>(a, b, c, k);
}

// Pads the rows against bank conflicts by 8 bytes, and ldmatrix needs each on a multiple of 16.
template <bool BROKEN> __global__ void fragment_padding(const uint16_t *a, const uint16_t *b, float *c, int k)
{
    multiply<BROKEN ? 20 : 24, true>(a, b, c, k);
}
