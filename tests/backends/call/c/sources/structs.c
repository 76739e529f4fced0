/* Each function writes what it was given, so that the test can tell whether that arrived. */
#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct { long n, pitch, x, y; } big;
typedef struct { float x, y; } floats;
typedef struct { double a, b, c, d; } doubles;
typedef struct { double scale; int8_t shift; bool on; } mixed;
typedef struct __attribute__((packed)) { uint8_t tag; float value; } packed;
typedef struct { unsigned low : 3; int middle : 7; uint64_t : 0; uint64_t high : 40; } bits;
typedef struct { int n; } wrapped;
typedef struct { float lanes __attribute__((vector_size(16))); } vector;
typedef struct { char name[70]; int16_t grid[2][3]; } large;

void by_value(double *out, floats f, int before, mixed m, packed p, big b, doubles d, bits s, wrapped w, vector v,
              large l, float complex c, double after)
{
    double all[] = {f.x, f.y, before, m.scale, m.shift, m.on, p.tag, p.value, b.n, b.y, d.a, d.d, s.low, s.middle,
                    s.high, w.n, v.lanes[3], strlen(l.name), l.grid[1][2], crealf(c), cimagf(c), after};
    memcpy(out, all, sizeof all);
}

struct rows {
    const uint8_t *src;
    union {
        struct { _Alignas(32) int32_t count; size_t pitch; };
        float unused[2];
    };
    const struct { uint8_t *dst; } *to;
};

void by_pointer(const struct rows *rows, const size_t *shape, const char *mode)
{
    for (int row = 0; row < rows->count && (uintptr_t)rows % 32 == 0 && !strcmp(mode, "copy"); row++)
        memcpy(rows->to->dst + row * shape[1], rows->src + row * rows->pitch, shape[1]);
}

void reads_a_third_size(const struct rows *rows, const size_t *shape, const char *mode)
{
    if (*(volatile size_t *)&shape[2] != 1)
        by_pointer(rows, shape, mode);
}

void writes_its_parameters(const struct rows *rows, const size_t *shape, const char *mode)
{
    by_pointer(rows, shape, mode);
    ((struct rows *)rows)->count = 0;
}

void gather(uint8_t *dst, const uint8_t *const *rows, int count, int width)
{
    for (int row = 0; row < count; row++)
        memcpy(dst + row * width, rows[row], width);
}

void gather_one_more(uint8_t *dst, const uint8_t *const *rows, int count, int width)
{
    gather(dst, rows, count, width);
    (void)*(volatile uint8_t *)&rows[count - 1][width];
}

typedef struct { uint16_t d; uint8_t qs[3]; } block;

void sums(int32_t *dst, const block *src, int count)
{
    for (int i = 0; i < count; i++)
        dst[i] = src[i].d + src[i].qs[2];
}
