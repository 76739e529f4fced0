// Host functions that copy a matrix with pitched rows. Each NAME<false> is correct, and NAME<true> has a planted bug.
#include <cuda.h>

#include <cassert>

#include "threads.cuh"

constexpr int TILE_ROWS = 4, TILE_COLS = 16;
static_assert(TILE_ROWS * TILE_COLS == THREADS);

__global__ void copy_rows(const float *src, float *dst, int cols, int src_pitch, int dst_pitch)
{
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        dst[blockIdx.x * dst_pitch + col] = src[blockIdx.x * src_pitch + col];
}

// Takes the matrix for one long row when the source alone has no gaps.
template <bool BROKEN>
void flat_dispatch(const float *src, float *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    if (src_pitch == cols && (BROKEN || dst_pitch == cols))
        copy_rows<<<1, THREADS>>>(src, dst, rows * cols, 0, 0);
    else
        copy_rows<<<rows, 32>>>(src, dst, cols, src_pitch, dst_pitch);
}

// Asks for a thread for each column, however many there are.
template <bool BROKEN> void block_limit(const float *src, float *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    copy_rows<<<rows, BROKEN ? cols : min(cols, THREADS)>>>(src, dst, cols, src_pitch, dst_pitch);
}

__global__ void stage_rows(const float *src, float *dst, int cols, int src_pitch, int dst_pitch)
{
    extern __shared__ float staged[];
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        staged[col] = src[blockIdx.x * src_pitch + col];
    __syncthreads();
    for (int col = cols - 1 - threadIdx.x; col >= 0; col -= blockDim.x)
        dst[blockIdx.x * dst_pitch + col] = staged[col];
}

// Reserves shared memory for 12 rows, and does not opt in to more than 48 KiB.
template <bool BROKEN> void shared_limit(const float *src, float *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    int bytes = 12 * cols * sizeof(float);
    if (!BROKEN)
        cudaFuncSetAttribute(stage_rows, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    stage_rows<<<rows, THREADS, bytes>>>(src, dst, cols, src_pitch, dst_pitch);
}

__global__ void merge_rows(const float *src, uint32_t *merged, int cols, int src_pitch)
{
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        atomicOr(&merged[blockIdx.x * cols + col], __float_as_uint(src[blockIdx.x * src_pitch + col]));
}

// Takes a fresh workspace to hold zeros.
template <bool BROKEN> void workspace(const float *src, float *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    uint32_t *merged;
    cudaMalloc(&merged, rows * cols * sizeof *merged);
    if (!BROKEN)
        cudaMemsetAsync(merged, 0, rows * cols * sizeof *merged);
    merge_rows<<<rows, 32>>>(src, merged, cols, src_pitch);
    copy_rows<<<rows, 32>>>((const float *)merged, dst, cols, cols, dst_pitch);
    cudaFree(merged);
}

static CUtensorMap map_of(const float *matrix, int rows, int cols, int pitch)
{
    CUtensorMap map;
    cuuint64_t sizes[] = {(cuuint64_t)cols, (cuuint64_t)rows}, pitches[] = {pitch * sizeof(float)};
    cuuint32_t box[] = {TILE_COLS, TILE_ROWS}, steps[] = {1, 1};
    CUresult result = cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, (void *)matrix, sizes, pitches,
                                             box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    assert(result == CUDA_SUCCESS);
    return map;
}

static dim3 tiles_of(int rows, int cols)
{
    return dim3((cols + TILE_COLS - 1) / TILE_COLS, (rows + TILE_ROWS - 1) / TILE_ROWS);
}

template <int WAITING_THREADS>
__global__ void load_tiles(const __grid_constant__ CUtensorMap src, float *dst, int rows, int cols, int dst_pitch)
{
    __shared__ alignas(128) float tile[THREADS];
    __shared__ uint64_t arrived;
    int left = blockIdx.x * TILE_COLS, top = blockIdx.y * TILE_ROWS;
    mbarrier_init(&arrived, 1);
    if (threadIdx.x == 0) {
        mbarrier_arrive_expecting(&arrived, sizeof tile);
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(tile)),
                     "l"(&src), "r"(left), "r"(top), "r"(shared_address(&arrived))
                     : "memory");
    }
    if (threadIdx.x < WAITING_THREADS)
        mbarrier_wait(&arrived, 0);
    int row = top + threadIdx.x / TILE_COLS, col = left + threadIdx.x % TILE_COLS;
    if (row < rows && col < cols)
        dst[row * dst_pitch + col] = tile[threadIdx.x];
}

// Only the warp that started the copy waits for it.
template <bool BROKEN> void tensor_load(const float *src, float *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    CUtensorMap map = map_of(src, rows, cols, src_pitch);
    load_tiles<BROKEN ? 32 : THREADS><<<tiles_of(rows, cols), THREADS>>>(map, dst, rows, cols, dst_pitch);
}

__global__ void store_tiles(const float *src, const __grid_constant__ CUtensorMap dst, int rows, int cols,
                            int src_pitch)
{
    __shared__ alignas(128) float tile[THREADS];
    int left = blockIdx.x * TILE_COLS, top = blockIdx.y * TILE_ROWS;
    int row = top + threadIdx.x / TILE_COLS, col = left + threadIdx.x % TILE_COLS;
    tile[threadIdx.x] = row < rows && col < cols ? src[row * src_pitch + col] : 0;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&dst),
                     "r"(left), "r"(top), "r"(shared_address(tile))
                     : "memory");
        asm volatile("cp.async.bulk.commit_group;");
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    }
}

// The map has the pitch for its width, so that tiles are not clipped at the last column.
template <bool BROKEN> void tensor_store(const float *src, float *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    CUtensorMap map = map_of(dst, rows, BROKEN ? dst_pitch : cols, dst_pitch);
    store_tiles<<<tiles_of(rows, cols), THREADS>>>(src, map, rows, cols, src_pitch);
}
