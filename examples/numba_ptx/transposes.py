"""A transpose through shared memory with a planted bug, and its fix."""

from numba import cuda, float32

TILE = 16


@cuda.jit
def transpose_wrong(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
    y, x = cuda.threadIdx.y, cuda.threadIdx.x
    if top + y < src.shape[0] and left + x < src.shape[1]:
        tile[y, x] = src[top + y, left + x]
    # Planted bug: there is no barrier here, so a thread may read its element before another has written it.
    if left + y < dst.shape[0] and top + x < dst.shape[1]:
        dst[left + y, top + x] = tile[x, y]


@cuda.jit
def transpose_fixed(src, dst):
    tile = cuda.shared.array((TILE, TILE), float32)
    top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
    y, x = cuda.threadIdx.y, cuda.threadIdx.x
    if top + y < src.shape[0] and left + x < src.shape[1]:
        tile[y, x] = src[top + y, left + x]
    cuda.syncthreads()
    if left + y < dst.shape[0] and top + x < dst.shape[1]:
        dst[left + y, top + x] = tile[x, y]
