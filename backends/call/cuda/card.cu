// Moves the buffers of repro.c to the card and back, and calls the kernel.
#include <cstdio>
#include <cstdlib>

static void check(cudaError_t error, int status = 1)
{
    if (error)
        printf("%s: %s\n", status == 1 ? "FAILED" : "there is no GPU to run on", cudaGetErrorString(error)),
            exit(status);
}

extern "C" void call_kernel(void **words, const unsigned *launching);

// It starts at a page boundary. Only the pages that are touched take memory.
extern "C" unsigned char *room_on_card(long size)
{
    unsigned char *room;
    check(cudaMallocManaged(&room, size + 4096), 3);
    return room + -(size_t)room % 4096;
}

extern "C" void copy_when_idle(unsigned char *to, const unsigned char *from, long size)
{
    check(cudaGetLastError()), check(cudaDeviceSynchronize());
    check(cudaMemcpy(to, from, size, cudaMemcpyDefault));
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

static void launch(const void *kernel, const unsigned *launching, void **parameters)
{
    dim3 grid(launching[0], launching[1], launching[2]), block(launching[3], launching[4], launching[5]);
    int shared = launching[6];
    if (!grid.x || !grid.y || !grid.z)
        return;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
    check(cudaLaunchKernel(kernel, grid, block, parameters, shared, 0));
}
