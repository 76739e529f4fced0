// Stands in for CUDA's runtime, so that host code runs unmodified and its launches reach the PTX engine.
// It is linked into each library. Streams are one: all work is done, in order, before its call returns.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

extern "C" {
#include "host.h"
}

#define EXPORTED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

namespace {

// A kernel or a variable, by the address that stands for it on the host.
struct Symbol {
    const char *ptx, *name;
    void *ready;
    size_t size, most_dynamic_shared;
};

std::map<const void *, Symbol> &symbols()
{
    static std::map<const void *, Symbol> all;
    return all;
}

struct Configuration {
    dim3 grid, block;
    size_t shared;
} pushed[16];
int pushed_count;
cudaError_t last_error;

// Few processors make persistent kernels go round their loops on small inputs.
enum { PROCESSORS = 4 };
const size_t MEMORY = size_t(4) << 30;

cudaError_t failed(cudaError_t error) { return last_error = error; }

} // namespace

extern "C" {

// Set by library.py. Gives the `Kernel`, or the address of the variable; null if the engine cannot have it.
EXPORTED void *(*sf_make_ready)(const char *ptx, const char *name);

EXPORTED int sf_is_kernel(const void *function) { return symbols().count(function); }

static Symbol &ready_symbol(const void *address, void *caller)
{
    auto found = symbols().find(address);
    if (found == symbols().end())
        ptx_stop_host(FAULT, caller, "CUDA's runtime was given something that is no kernel or device variable");
    Symbol &symbol = found->second;
    if (!symbol.ready && !(symbol.ready = sf_make_ready(symbol.ptx, symbol.name)))
        ptx_stop_host(UNSUPPORTED, caller, "%s", symbol.name);
    return symbol;
}

void **__cudaRegisterFatBinary(void **wrapper)
{
    // The header ends in the size of what follows it, and the PTX lies in that as text.
    const char *binary = (const char *)wrapper[1];
    return (void **)memmem(binary, 16 + ((const u64 *)binary)[1], ".version", 8);
}

void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }
void __cudaRegisterFunction(void **ptx, const char *host, char *name) { symbols()[host] = {(const char *)ptx, name}; }
void __cudaRegisterVar(void **ptx, char *host, char *, const char *name, int, size_t size)
{
    symbols()[host] = {(const char *)ptx, name, 0, size};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *)
{
    pushed[pushed_count++ & 15] = {grid, block, shared};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream)
{
    const Configuration &last = pushed[--pushed_count & 15];
    *grid = last.grid, *block = last.block, *shared = last.shared, *stream = nullptr;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *host) { return *kernel = host, cudaSuccess; }

static size_t static_shared(const Kernel *kernel)
{
    size_t size = 0;
    for (u64 at = 0; at < kernel->variable_count; at++)
        size += kernel->variables[at].space == SHARED ? kernel->variables[at].size : 0;
    return size;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t)
{
    Symbol &symbol = ready_symbol(function, CALLER);
    Kernel *kernel = (Kernel *)symbol.ready;
    for (u64 at = 0; at < kernel->parameter_count; at++)
        memcpy(kernel->parameters.bytes + kernel->parameter_places[2 * at], arguments[at],
               kernel->parameter_places[2 * at + 1]);
    Shape shape = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared};
    ptx_launch(kernel, &shape,
               symbol.most_dynamic_shared ? static_shared(kernel) + symbol.most_dynamic_shared : DEFAULT_SHARED);
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                               cudaStream_t stream)
{
    return cudaLaunchKernel(function, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *given, const void *function, void **arguments)
{
    for (const cudaLaunchAttribute *each = given->attrs; each < given->attrs + given->numAttrs; each++) {
        auto cluster = each->val.clusterDim;
        if (each->id == cudaLaunchAttributeClusterDimension && cluster.x * cluster.y * cluster.z > 1)
            ptx_stop_host(UNSUPPORTED, CALLER, "clusters of several blocks");
    }
    return cudaLaunchKernel(function, given->gridDim, given->blockDim, arguments, given->dynamicSmemBytes,
                            given->stream);
}

cudaError_t cudaFuncSetAttribute(const void *function, cudaFuncAttribute attribute, int value)
{
    Symbol &symbol = ready_symbol(function, CALLER);
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return cudaSuccess;
    if (value < 0 || static_shared((Kernel *)symbol.ready) + value > MOST_SHARED)
        return failed(cudaErrorInvalidValue);
    return symbol.most_dynamic_shared = value, cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *function)
{
    Symbol &symbol = ready_symbol(function, CALLER);
    const Kernel *kernel = (Kernel *)symbol.ready;
    *attributes = {};
    attributes->sharedSizeBytes = static_shared(kernel), attributes->maxThreadsPerBlock = kernel->most_threads ?: 1024;
    attributes->maxDynamicSharedSizeBytes = symbol.most_dynamic_shared ?: DEFAULT_SHARED - attributes->sharedSizeBytes;
    attributes->ptxVersion = attributes->binaryVersion = SF_ARCHITECTURE, attributes->numRegs = 32;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *, int, size_t, unsigned)
{
    return *blocks = 2, cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *, int, size_t)
{
    return *blocks = 2, cudaSuccess;
}

static cudaError_t allocate(void **start, size_t size, const char *name, bool is_shared_with_host = true)
{
    *start = size ? ptx_allocate(size, MAY_READ | MAY_WRITE, name, is_shared_with_host) : nullptr;
    return *start || !size ? cudaSuccess : failed(cudaErrorMemoryAllocation);
}

cudaError_t cudaMalloc(void **start, size_t size) { return allocate(start, size, "a block from cudaMalloc", false); }
cudaError_t cudaMallocAsync(void **start, size_t size, cudaStream_t) { return cudaMalloc(start, size); }
cudaError_t cudaMallocManaged(void **start, size_t size, unsigned)
{
    return allocate(start, size, "a block of managed memory");
}
cudaError_t cudaHostAlloc(void **start, size_t size, unsigned)
{
    return allocate(start, size, "a block of pinned memory");
}
cudaError_t cudaMallocHost(void **start, size_t size) { return cudaHostAlloc(start, size, 0); }
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned) { return *device = host, cudaSuccess; }

cudaError_t cudaMallocPitch(void **start, size_t *pitch, size_t width, size_t height)
{
    *pitch = (width + 511) / 512 * 512;
    return cudaMalloc(start, *pitch * height);
}

cudaError_t cudaFree(void *start)
{
    if (start && !ptx_free(start))
        ptx_stop_host(FAULT, CALLER, "cudaFree was given memory that is freed already, or is no block from cudaMalloc");
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *start, cudaStream_t) { return cudaFree(start); }
cudaError_t cudaFreeHost(void *start) { return cudaFree(start); }

static cudaError_t copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                             size_t height, cudaMemcpyKind kind, void *caller)
{
    if (width > to_pitch || width > from_pitch)
        ptx_stop_host(REFUSED, caller, "CUDA refuses a copy whose rows are wider than their pitch");
    bool is_inside = kind == cudaMemcpyDeviceToDevice;
    for (size_t row = 0; row < height; row++) {
        char *target = (char *)to + row * to_pitch;
        const char *source = (const char *)from + row * from_pitch;
        ptx_check_host_access(source, width, MAY_READ, is_inside || kind == cudaMemcpyDeviceToHost, caller);
        ptx_check_host_access(target, width, MAY_WRITE, is_inside || kind == cudaMemcpyHostToDevice, caller);
        memmove(target, source, width);
    }
    return cudaSuccess;
}

static cudaError_t fill_rows(void *to, size_t pitch, int value, size_t width, size_t height, void *caller)
{
    for (size_t row = 0; row < height; row++) {
        ptx_check_host_access((char *)to + row * pitch, width, MAY_WRITE, 1, caller);
        memset((char *)to + row * pitch, value, width);
    }
    return cudaSuccess;
}

static cudaError_t copy_symbol(const void *name, size_t offset, void *other, size_t size, bool is_write, void *caller)
{
    Symbol &symbol = ready_symbol(name, caller);
    if (offset > symbol.size || size > symbol.size - offset)
        ptx_stop_host(REFUSED, caller, "CUDA refuses a copy that reaches past the end of a device variable");
    char *inside = (char *)symbol.ready + offset;
    ptx_check_host_access(other, size, is_write ? MAY_READ : MAY_WRITE, 0, caller);
    memmove(is_write ? inside : other, is_write ? other : inside, size);
    return cudaSuccess;
}

#define WITH_ASYNC(name, result, ...)                      \
    cudaError_t name(__VA_ARGS__) { return result; } \
    cudaError_t name##Async(__VA_ARGS__, cudaStream_t) { return result; }

WITH_ASYNC(cudaMemcpy, copy_rows(to, size, from, size, size, 1, kind, CALLER), void *to, const void *from, size_t size,
           cudaMemcpyKind kind)
WITH_ASYNC(cudaMemcpy2D, copy_rows(to, to_pitch, from, from_pitch, width, height, kind, CALLER), void *to,
           size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind)
WITH_ASYNC(cudaMemset, fill_rows(to, size, value, size, 1, CALLER), void *to, int value, size_t size)
WITH_ASYNC(cudaMemset2D, fill_rows(to, pitch, value, width, height, CALLER), void *to, size_t pitch, int value,
           size_t width, size_t height)
WITH_ASYNC(cudaMemcpyToSymbol, copy_symbol(name, offset, (void *)from, size, true, CALLER), const void *name,
           const void *from, size_t size, size_t offset, cudaMemcpyKind)
WITH_ASYNC(cudaMemcpyFromSymbol, copy_symbol(name, offset, to, size, false, CALLER), void *to, const void *name,
           size_t size, size_t offset, cudaMemcpyKind)

cudaError_t cudaGetSymbolAddress(void **address, const void *name)
{
    return *address = ready_symbol(name, CALLER).ready, cudaSuccess;
}

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetLastError()
{
    cudaError_t error = last_error;
    return last_error = cudaSuccess, error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return !error                               ? "cudaSuccess"
           : error == cudaErrorMemoryAllocation ? "cudaErrorMemoryAllocation"
                                                : "cudaErrorInvalidValue";
}

const char *cudaGetErrorString(cudaError_t error) { return error ? cudaGetErrorName(error) : "no error"; }

cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device ? failed(cudaErrorInvalidValue) : cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t *unused, size_t *total) { return *unused = *total = MEMORY, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

// An attribute, its field among the properties, and its value.
#define DEVICE(X)                                                         \
    X(ComputeCapabilityMajor, major, SF_ARCHITECTURE / 10)                \
    X(ComputeCapabilityMinor, minor, SF_ARCHITECTURE % 10)                \
    X(MultiProcessorCount, multiProcessorCount, PROCESSORS)               \
    X(WarpSize, warpSize, 32)                                             \
    X(MaxThreadsPerBlock, maxThreadsPerBlock, 1024)                       \
    X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, 2048)     \
    X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor, 32)         \
    X(MaxBlockDimX, maxThreadsDim[0], 1024)                               \
    X(MaxBlockDimY, maxThreadsDim[1], 1024)                               \
    X(MaxBlockDimZ, maxThreadsDim[2], 64)                                 \
    X(MaxGridDimX, maxGridSize[0], INT32_MAX)                             \
    X(MaxGridDimY, maxGridSize[1], 65535)                                 \
    X(MaxGridDimZ, maxGridSize[2], 65535)                                 \
    X(MaxSharedMemoryPerBlock, sharedMemPerBlock, DEFAULT_SHARED)         \
    X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin, MOST_SHARED)  \
    X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor, MOST_SHARED + 1024) \
    X(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock, 1024)      \
    X(MaxRegistersPerBlock, regsPerBlock, 65536)                          \
    X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, 65536)        \
    X(TotalConstantMemory, totalConstMem, 65536)                          \
    X(L2CacheSize, l2CacheSize, 50 << 20)                                 \
    X(MaxPitch, memPitch, INT32_MAX)                                      \
    X(Integrated, integrated, 0)                                          \
    X(UnifiedAddressing, unifiedAddressing, 1)                            \
    X(ManagedMemory, managedMemory, 1)                                    \
    X(CanMapHostMemory, canMapHostMemory, 1)                              \
    X(CooperativeLaunch, cooperativeLaunch, 0)

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int)
{
    *properties = {};
    strcpy(properties->name, "stridefuzz's PTX engine"), properties->totalGlobalMem = MEMORY;
#define SET(attribute, field, value) properties->field = value;
    DEVICE(SET)
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *result, cudaDeviceAttr attribute, int)
{
    switch (attribute) {
#define GET(attribute, field, value) case cudaDevAttr##attribute: return *result = value, cudaSuccess;
        DEVICE(GET)
        GET(ComputeMode, , cudaComputeModeDefault)
        GET(ClockRate, , 1000000)
    default: ptx_stop_host(UNSUPPORTED, CALLER, "the device attribute %d", attribute);
    }
}

// Any handle but null will do.
#define CREATES(name, Handle, ...) \
    cudaError_t name(Handle *handle, ##__VA_ARGS__) { return *handle = (Handle) & last_error, cudaSuccess; }
#define DOES_NOTHING(name, ...) cudaError_t name(__VA_ARGS__) { return cudaSuccess; }

CREATES(cudaStreamCreate, cudaStream_t)
CREATES(cudaStreamCreateWithFlags, cudaStream_t, unsigned)
CREATES(cudaStreamCreateWithPriority, cudaStream_t, unsigned, int)
CREATES(cudaEventCreate, cudaEvent_t)
CREATES(cudaEventCreateWithFlags, cudaEvent_t, unsigned)
DOES_NOTHING(cudaDeviceSynchronize)
DOES_NOTHING(cudaProfilerStart)
DOES_NOTHING(cudaProfilerStop)
DOES_NOTHING(cudaStreamSynchronize, cudaStream_t)
DOES_NOTHING(cudaStreamQuery, cudaStream_t)
DOES_NOTHING(cudaStreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned)
DOES_NOTHING(cudaStreamDestroy, cudaStream_t)
DOES_NOTHING(cudaEventRecord, cudaEvent_t, cudaStream_t)
DOES_NOTHING(cudaEventQuery, cudaEvent_t)
DOES_NOTHING(cudaEventSynchronize, cudaEvent_t)
DOES_NOTHING(cudaEventDestroy, cudaEvent_t)
DOES_NOTHING(cudaFuncSetCacheConfig, const void *, cudaFuncCache)
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t, cudaEvent_t)
{
    return *milliseconds = 1, cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status)
{
    return *status = cudaStreamCaptureStatusNone, cudaSuccess;
}

// Its limits are those in the driver's manual.
CUresult cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill)
{
    // The driver and PTX number the types in different orders.
    static const u8 codes[] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8}, widths[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4};
    if (type >= sizeof codes || interleave || swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
        ptx_stop_host(UNSUPPORTED, CALLER, "a tensor map with interleaving, tf32 or packed elements");
    TensorMap map = {(u64)address};
    bool is_valid = rank - 1 < 5 && (u64)address % 16 == 0 && box[0] * widths[type] % 16 == 0;
    is_valid &= !swizzle || box[0] * widths[type] <= 16u << swizzle;
    for (u32 axis = 0; is_valid && axis < rank; axis++) {
        is_valid = sizes[axis] - 1 < UINT32_MAX && box[axis] - 1 < 256 && steps[axis] - 1 < 8;
        is_valid &= !axis || (strides[axis - 1] % 16 == 0 && !(strides[axis - 1] >> 40));
        map.global_dim[axis] = sizes[axis], map.box_dim[axis] = box[axis], map.element_stride[axis] = steps[axis];
        if (axis)
            map.global_stride[axis - 1] = strides[axis - 1];
    }
    if (!is_valid)
        ptx_stop_host(REFUSED, CALLER, "CUDA refuses a tensor map with this address, shape, strides or box");
    map.rank = rank - 1, map.elemtype = codes[type], map.swizzle_mode = swizzle, map.fill_mode = fill;
    memcpy((void *)encoded, &map, sizeof map);
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult *status)
{
    if (strcmp(name, "cuTensorMapEncodeTiled"))
        ptx_stop_host(UNSUPPORTED, CALLER, "the driver's function %s", name);
    if (status)
        *status = cudaDriverEntryPointSuccess;
    return *function = (void *)cuTensorMapEncodeTiled, cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult *status)
{
    return cudaGetDriverEntryPointByVersion(name, function, 0, flags, status);
}

// What stands for each function that nothing defines.
void sf_lacking(const char *name)
{
    ptx_stop_host(UNSUPPORTED, nullptr, "the function %s, which no source defines either", name);
}

// Host code ends the process where a check of its own fails.
void __wrap_exit(int status) { ptx_stop_host(TRAP, CALLER, "the host code called exit(%d)", status); }
}
