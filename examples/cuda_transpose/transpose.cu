// A tiled transpose with a planted bug, and its fix. Both take blocks of TILE x TILE threads.
constexpr int TILE = 16;

__global__ void transpose_wrong(const float *src, float *dst, int rows, int columns)
{
    __shared__ float tile[TILE][TILE + 1];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x, y = threadIdx.y;
    if (top + y < rows && left + x < columns)
        tile[y][x] = src[(top + y) * columns + left + x];
    // No barrier: a card gives the right result whenever the other warps happen to be done.
    if (left + y < columns && top + x < rows)
        dst[(left + y) * rows + top + x] = tile[x][y];
}

__global__ void transpose_fixed(const float *src, float *dst, int rows, int columns)
{
    __shared__ float tile[TILE][TILE + 1];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x, y = threadIdx.y;
    if (top + y < rows && left + x < columns)
        tile[y][x] = src[(top + y) * columns + left + x];
    __syncthreads();
    if (left + y < columns && top + x < rows)
        dst[(left + y) * rows + top + x] = tile[x][y];
}
