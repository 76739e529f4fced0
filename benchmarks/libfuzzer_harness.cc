/*
 * The contracts of tests/broken_kernels/suite_draws.py, as a maintainer would write them for libFuzzer.
 *
 * Sizes and the offsets of buffers come from the end of the input, and data from its start. Data that the input is too
 * short for is noise, so that a small input can stand for a large case. Where a contract has one size, that can be the
 * input's own length instead. The kernel and its reference run on buffers of their own, which must end equal. The
 * environment names both, the contract, and the widths of its elements.
 */
#include <dlfcn.h>
#include <fuzzer/FuzzedDataProvider.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

using Function = long (*)(long, long, long, long, long, long);
static Function kernel, reference;
static long widths[3], most, least, returns, is_by_length, runs;
static double started, limit;
static uint8_t noise[1 << 20];

static double cpu_seconds() { return double(clock()) / CLOCKS_PER_SEC; }

static void end(const char *how)
{
    printf("%s %ld %.6f\n", how, runs, cpu_seconds() - started), fflush(stdout), _exit(0);
}

extern "C" void __asan_on_error() { end("found"); }

struct Call {
    const uint8_t *data;
    FuzzedDataProvider provider;
    size_t left;
    struct { uint8_t *block, *own, *twin; long bytes, is_compared; } buffers[3];
    long count = 0, words[2][6] = {}, word_count = 0;

    long size(long lo, long hi) { return provider.ConsumeIntegralInRange(lo, hi); }

    long length(long lo, long hi, long inputs)
    {
        return is_by_length ? std::clamp<long>(left / widths[0] / inputs, lo, hi) : size(lo, hi);
    }

    /* With a bound, the elements are indices below it. */
    long buffer(long elements, bool has_data, long align = 0, long bound = 0, bool is_compared = true)
    {
        long width = widths[count], bytes = elements * width, offset = size(0, 127) & -(align ?: width);
        auto &own = buffers[count];
        posix_memalign((void **)&own.block, 128, offset + bytes);
        own.own = own.block + offset, own.twin = (uint8_t *)malloc(bytes), own.bytes = bytes, own.is_compared = is_compared;
        ASAN_POISON_MEMORY_REGION(own.block, offset);
        size_t given = has_data ? std::min<size_t>(left, bytes) : 0;
        memcpy(own.own, data, given), memcpy(own.own + given, noise + (count << 18), bytes - given);
        data += given, left -= given;
        for (long at = 0; bound && at < elements; at++)
            width == 1 ? own.own[at] %= bound : ((uint32_t *)own.own)[at] %= bound;
        memcpy(own.twin, own.own, bytes);
        return count++;
    }

    Call &at(long slot, long byte = 0) { return pass((long)buffers[slot].own + byte, (long)buffers[slot].twin + byte); }
    Call &in(long elements, long align = 0, long bound = 0) { return at(buffer(elements, true, align, bound)); }
    Call &out(long elements, long align = 0) { return at(buffer(elements, false, align)); }
    Call &pass(long own, long twin) { return words[0][word_count] = own, words[1][word_count++] = twin, *this; }

    void run(std::initializer_list<long> numbers)
    {
        for (long number : numbers)
            pass(number, number);
        auto call = [](Function function, long *w) { return int(function(w[0], w[1], w[2], w[3], w[4], w[5])); };
        if (call(kernel, words[0]) != call(reference, words[1]) && returns)
            end("found");
        for (auto *each = buffers; each < buffers + count; each++) {
            if (each->is_compared && memcmp(each->own, each->twin, each->bytes))
                end("found");
            free(each->block), free(each->twin);
        }
    }
};

static long span(long count, long step, long length) { return count && length ? (count - 1) * step + length : 0; }

#define CONTRACT(name) extern "C" void contract_##name(Call &c)
CONTRACT(line) { long n = c.length(least, most, 1); c.in(n).out(n).run({n}); }
CONTRACT(whole_vectors) { long n = 32 * c.size(0, 256); c.in(n, 64).out(n, 64).run({n}); }
CONTRACT(two_operands) { long n = c.length(0, 1024, 2); c.in(n).in(n).out(n).run({n}); }
CONTRACT(in_place) { long n = c.size(0, 1024); c.in(n).run({n}); }
CONTRACT(searched) { contract_in_place(c); }
CONTRACT(filled) { long n = c.size(0, 1024), value = c.size(0, UINT32_MAX); c.out(n).run({value, n}); }
CONTRACT(counts_and_offsets) { long n = c.size(0, 1024); c.in(n).out(n + 1).run({n}); }
CONTRACT(two_to_a_byte) { long n = c.size(0, 1024); c.in(n, 0, 16).out((n + 1) / 2).run({n}); }
CONTRACT(two_pieces) { long a = c.size(0, 4096), b = c.size(0, 4096); c.in(a).in(b).out(a + b).run({a, b}); }
CONTRACT(indexed) { long all = c.size(1, 2048), n = c.size(0, 256); c.in(all).in(n, 0, all).out(n).run({n}); }

CONTRACT(pitched)
{
    long rows = c.size(0, 200), cols = c.size(0, 200), from = c.size(cols, 256), to = c.size(cols, 256);
    c.in(span(rows, from, cols)).out(span(rows, to, cols)).run({rows, cols, from, to});
}

CONTRACT(strided)
{
    long n = c.size(0, 256), from = c.size(1, 16), to = c.size(1, 16);
    c.in(span(n, from, 1)).out(span(n, to, 1)).run({n, from, to});
}

CONTRACT(transposed)
{
    long rows = c.size(1, 100), cols = c.size(1, 100);
    c.in(rows * cols).out(rows * cols).run({rows, cols});
}

CONTRACT(overlapping)
{
    long n = c.size(0, 1024), from = c.size(0, 1024), to = c.size(0, 1024), slot = c.buffer(std::max(from, to) + n, true);
    c.at(slot, from).at(slot, to).run({n});
}

CONTRACT(ring)
{
    long capacity = c.size(1, 1024), head = c.size(0, capacity - 1), n = c.size(0, capacity);
    c.in(capacity).out(n).run({capacity, head, n});
}

CONTRACT(padded)
{
    long rows = c.size(1, 32), cols = c.size(1, 64), left = c.size(0, 8), right = c.size(0, 8);
    c.in(rows * cols).out(rows * (left + cols + right)).run({rows, cols, left, right});
}

CONTRACT(binned)
{
    long n = c.size(0, 1024), bins = c.size(1, 256);
    c.in(n, 0, bins).out(bins);
    c.at(c.buffer(bins, false, 0, 0, false)).run({n, bins});
}

static void (*contract)(Call &);

extern "C" int LLVMFuzzerInitialize(int *, char ***)
{
    kernel = (Function)dlsym(RTLD_DEFAULT, getenv("KERNEL")), reference = (Function)dlsym(RTLD_DEFAULT, getenv("REFERENCE"));
    contract = (void (*)(Call &))dlsym(RTLD_DEFAULT, getenv("CONTRACT"));
    sscanf(getenv("NUMBERS"), "%ld %ld %ld %ld %ld %ld %ld %lf", &widths[0], &widths[1], &widths[2], &least, &most,
           &returns, &is_by_length, &limit);
    for (uint8_t &byte : noise)
        byte = random();
    signal(SIGABRT, [](int) { end("found"); });
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!runs++)
        started = cpu_seconds();
    if (runs % 256 == 0 && cpu_seconds() > started + limit)
        end("missed");
    Call call{data, FuzzedDataProvider(data, size), size};
    contract(call);
    return 0;
}
