// Moves the buffers of repro.c to the card and back, and calls the kernel.
#include <cstdio>
#include <cstdlib>

static void check(cudaError_t error, int status = 1)
{
    if (error)
        printf("%s: %s\n", status == 1 ? "FAILED" : "there is no GPU to run on", cudaGetErrorString(error)),
            exit(status);
}

extern "C" void call_kernel(void **words);

// With its red zones, and at the same address modulo a page.
extern "C" unsigned char *to_card(const unsigned char *memory, long size)
{
    unsigned char *copy;
    check(cudaMallocManaged(&copy, size + 4096), 3);
    copy += -(size_t)copy % 4096;
    check(cudaMemcpy(copy, memory, size, cudaMemcpyDefault));
    return copy;
}

extern "C" void from_card(unsigned char *memory, const unsigned char *copy, long size)
{
    check(cudaGetLastError()), check(cudaDeviceSynchronize());
    check(cudaMemcpy(memory, copy, size, cudaMemcpyDefault));
}

extern "C" void sf_give_up(const char *what, const char *text, const char *, int)
{
    printf("%s: %s\n", what, text), abort();
}

static const void *entry_of(const char *file, const char *name)
{
    cudaLibrary_t library;
    cudaKernel_t kernel;
    check(cudaLibraryLoadFromFile(&library, file, 0, 0, 0, 0, 0, 0)),
        check(cudaLibraryGetKernel(&kernel, library, name));
    return kernel;
}

static void launch(const void *kernel, dim3 grid, dim3 block, int shared, void **parameters)
{
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
    check(cudaLaunchKernel(kernel, grid, block, parameters, shared, 0));
}
