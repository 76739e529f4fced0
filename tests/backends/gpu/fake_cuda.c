/*
 * CUDA's driver over the host's memory. It tests our side of the way to a card, and nothing of a real one.
 * Built against the real header, which holds it to the real signatures.
 * Whatever kernel is launched, it copies n bytes as copy(src, dst, n, extra, fault_at) would, and zeroes `extra` more.
 */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int has_faulted;

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    char second[200];
    void *self = dlopen("libcuda.so.1", RTLD_NOW);
    snprintf(second, sizeof second, "%s_v2", name);
    *function = dlsym(self, second) ?: dlsym(self, name);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    return strncpy(name, "Fake card", length), CUDA_SUCCESS;
}
CUresult cuCtxSynchronize(void) { return has_faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS; }
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    return *address = (CUdeviceptr)malloc(size), CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) { return free((void *)address), CUDA_SUCCESS; }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    return memcpy((void *)to, from, size), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) { return memcpy(to, (void *)from, size), CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule module) { return CUDA_SUCCESS; }
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) { return CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 8
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 6
                                                                         : 99 << 10;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return memcmp(image, "\177ELF", 4) ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    return strstr(name, "copy") ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* Writes what it is given as text. */
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    snprintf((char *)map, sizeof *map, "bf16 %d, rank %u at %p: %lux%lu, %lu apart, box %ux%u, swizzle %d, fill %d",
             type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, rank, address, sizes[0], sizes[1], strides[0], box[0], box[1],
             swizzle, fill);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                        unsigned z, unsigned shared, CUstream stream, void **parameters, void **more)
{
    char *src = *(char **)parameters[0], *dst = *(char **)parameters[1];
    int n = *(int *)parameters[2], extra = *(int *)parameters[3];
    if (grid_y > 65535 || x != 128)
        return CUDA_ERROR_INVALID_VALUE;
    memset(dst, 0, n + extra), memcpy(dst, src, n);
    has_faulted |= n == *(int *)parameters[4];
    return CUDA_SUCCESS;
}
