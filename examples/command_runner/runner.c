/*
 * A runner for sf.Command, version 1 of the protocol in docs/command.md. Its "board" is this CPU.
 * For a real one, replace the three device_ functions and run_kernel.
 *
 *     cc -O2 -o runner runner.c kernel.c
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 64 };
enum { NONE, SIGNED, UNSIGNED, F64, F32, POINTER };
enum { RAN, REFUSED, CRASHED, HUNG, UNAVAILABLE, STOPPED, FAILED };

struct call {
    uint64_t number, defines, images, arguments;
    struct { char *name, *value; } define[MOST];
    struct { uint64_t size; char *host; void *device; } image[MOST];
    struct { uint64_t type, image, value; } argument[MOST];
    uint64_t returned_type, returned;
    const char *message;
};

/* ---- The board ---- */

static void *device_upload(const void *host, size_t size, size_t alignment)
{
    void *device;
    return posix_memalign(&device, alignment, size) ? NULL : memcpy(device, host, size);
}

static void device_download(void *host, const void *device, size_t size) { memcpy(host, device, size); }

static void device_free(void *device) { free(device); }

/* ---- The kernel ---- */

int64_t copy_rows(const void *src, void *dst, int rows, int cols, int dst_pitch, int width);
int64_t copy_rows_in_bursts(const void *src, void *dst, int rows, int cols, int dst_pitch, int width);

static void *pointer(const struct call *call, int position)
{
    return (char *)call->image[call->argument[position].image].device + call->argument[position].value;
}

static int defined(const struct call *call, const char *name)
{
    for (uint64_t i = 0; i < call->defines; i++)
        if (!strcmp(call->define[i].name, name))
            return atoi(call->define[i].value);
    return 0;
}

static int run_kernel(struct call *call, const char *kernel)
{
    int width = defined(call, "BIT_WIDTH") / 8;
    if (call->arguments != 5 || !width) {
        call->message = "the kernel takes 5 arguments and BIT_WIDTH";
        return UNAVAILABLE;
    }
    int rows = call->argument[2].value, cols = call->argument[3].value, dst_pitch = call->argument[4].value;
    call->returned_type = SIGNED;
    call->returned = (strcmp(kernel, "bursts") ? copy_rows : copy_rows_in_bursts)(
        pointer(call, 0), pointer(call, 1), rows, cols, dst_pitch, width);
    return RAN;
}

/* ---- The protocol, on a little-endian host ---- */

static FILE *answers;

static void require(int condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "runner: %s\n", complaint);
        /* With status 0 this is reported as a fault of the runner. Any other would be a crash of the kernel. */
        exit(0);
    }
}

static uint64_t get_word(void)
{
    uint64_t word;
    require(fread(&word, 8, 1, stdin) == 1, "a request is cut short");
    return word;
}

static uint64_t get_count(void)
{
    uint64_t count = get_word();
    require(count <= MOST, "too many defines, images or arguments");
    return count;
}

static char *get_bytes(uint64_t size)
{
    char *bytes = calloc(size + 1, 1);
    require(bytes && fread(bytes, 1, size, stdin) == size, "a request is cut short, or too large");
    return bytes;
}

static void put_word(uint64_t word) { fwrite(&word, 8, 1, answers); }

static void put_blob(const void *bytes, uint64_t size)
{
    put_word(size);
    fwrite(bytes, 1, size, answers);
}

static void get_call(struct call *call)
{
    call->number = get_word();
    call->defines = get_count();
    for (uint64_t i = 0; i < call->defines; i++) {
        call->define[i].name = get_bytes(get_word());
        call->define[i].value = get_bytes(get_word());
    }
    call->images = get_count();
    for (uint64_t i = 0; i < call->images; i++) {
        uint64_t alignment = get_word(), size = call->image[i].size = get_word();
        call->image[i].host = get_bytes(size);
        call->image[i].device = device_upload(call->image[i].host, size, alignment);
        require(call->image[i].device != NULL, "the board is out of memory");
    }
    call->arguments = get_count();
    for (uint64_t i = 0; i < call->arguments; i++) {
        call->argument[i].type = get_word();
        call->argument[i].image = get_word();
        call->argument[i].value = get_word();
    }
}

static void put_answer(const struct call *call, int status)
{
    fputs("SFZ:DONE", answers);
    put_word(status);
    put_blob(call->message, strlen(call->message));
    if (status == RAN) {
        put_word(call->returned_type);
        put_word(call->returned);
    }
    if (status == RAN || status == STOPPED) {
        /* Every image goes back whole, inputs too: that is how stray writes are seen. */
        for (uint64_t i = 0; i < call->images; i++) {
            device_download(call->image[i].host, call->image[i].device, call->image[i].size);
            put_blob(call->image[i].host, call->image[i].size);
        }
    }
    put_word(call->number);
    fflush(answers);
}

static void free_call(struct call *call)
{
    for (uint64_t i = 0; i < call->defines; i++) {
        free(call->define[i].name);
        free(call->define[i].value);
    }
    for (uint64_t i = 0; i < call->images; i++) {
        free(call->image[i].host);
        device_free(call->image[i].device);
    }
}

int main(int argc, char **argv)
{
    /* Whatever a driver or a kernel prints goes to standard error, and so cannot garble an answer. */
    answers = fdopen(dup(1), "w");
    dup2(2, 1);

    const char *device = "this CPU, standing in for a board";
    fputs("SFZ:HELO", answers);
    put_word(1);
    put_blob(device, strlen(device));
    fflush(answers);

    for (char magic[8]; fread(magic, 8, 1, stdin) == 1;) {
        struct call call = {.message = ""};
        require(!memcmp(magic, "SFZ:CALL", 8), "this is not a request");
        get_call(&call);
        put_answer(&call, run_kernel(&call, argc > 1 ? argv[1] : ""));
        free_call(&call);
    }
    return 0;
}
