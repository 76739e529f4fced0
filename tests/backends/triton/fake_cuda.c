/* CUDA's driver API over the host's memory. Built against the real header, which holds it to the real signatures. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

int has_faulted;

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { strncpy(name, "Fake card", length); return CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult error, const char **name) { *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return has_faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS; }
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { *address = (CUdeviceptr)malloc(size); return CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr address) { free((void *)address); return CUDA_SUCCESS; }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) { memcpy((void *)to, from, size); return CUDA_SUCCESS; }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) { memcpy(to, (void *)from, size); return CUDA_SUCCESS; }
