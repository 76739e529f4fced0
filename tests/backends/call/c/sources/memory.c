#define _GNU_SOURCE
#include <alloca.h>
#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

char global[13] = {1};
static _Alignas(128) char aligned[128];
static _Thread_local char per_thread[21];
static const char table[5] = "abcd";
static jmp_buf back;
static volatile long sink;

static void fill(char *at, int count) { for (int i = 0; i < count; i++) at[i] = 1; }
static void dive(int depth) { char a[5], b[70]; KEEP(a), KEEP(b); if (depth) dive(depth - 1); else longjmp(back, 1); }
static void fail(int depth) { char a[5], b[70]; KEEP(a), KEEP(b); if (depth) fail(depth - 1); else assert(!"reached"); }
static void use_stack(void) { char wide[3000]; fill(wide, sizeof wide); KEEP(wide); }
static void *fill_nine(void *at) { char own[9]; fill(own, 9), fill(per_thread, 21), fill(at, 9); return strdup("x"); }
static int compare(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
static char *from_pool(int size) { static char pool[256]; static int used; return pool + (used = (used + size) % 128); }

void f(const char *src, char *dst, int which, int by)
{
    char *p = 0, text[8] = "abcdefg", nine[9];
    size_t size = 0;
    pthread_t thread;
    memcpy(dst, src, 32);
    switch (which) {
    default:
    CASE(stack_after) { char t[13]; t[12 + by] = 1; KEEP(t); }
    CASE(stack_before) { char t[13]; t[-by] = 1; KEEP(t); }
    CASE(stack_read) { _Alignas(64) char t[64] = {0}; sink = t[63 + by]; }
    CASE(stack_smashed) { char t[13]; memset(t, 0, 13 + 9000 * by); KEEP(t); }
    CASE(stack_loop) { char t[13]; for (int i = 0; i < 13 + 9000 * by; i++) t[i] = 1; KEEP(t); }
    CASE(vla_after) { char t[which]; t[which - 1 + by] = 1; KEEP(t); }
    CASE(alloca_before) { p = alloca(which); p[-by] = 1; KEEP(p); }
    CASE(global_after) global[12 + by] = 1;
    CASE(global_before) sink = global[-by];
    CASE(static_after) { static short t[3]; t[2 + by] = 1; KEEP(t); }
    CASE(aligned_after) sink = aligned[127 + by];
    CASE(constant_after) sink = table[4 + by];
    CASE(literal_after) sink = "0123"[4 + by];
    CASE(thread_local_after) per_thread[20 + by] = 1;
    CASE(malloc_after) p = malloc(5); put(p, 0), p[4 + by] = 1; KEEP(p); free(p);
    CASE(malloc_before) p = malloc(5); p[-by] = 1; KEEP(p); free(p);
    CASE(calloc_after) p = calloc(3, 7); assert(!p[20]); sink = p[20 + by]; free(p);
    CASE(realloc_after) p = realloc(strdup("abc"), 2); assert(p[1] == 'b'); sink = p[1 + by]; free(p);
    CASE(aligned_alloc_after) p = aligned_alloc(64, 64); assert((long)p % 64 == 0); p[63 + by] = 1; free(p);
    CASE(posix_memalign_after) assert(!posix_memalign((void **)&p, 4096, 3)); p[2 + by] = 1; free(p);
    CASE(after_free) p = malloc(5); if (by) free(p); p[3] = 1; KEEP(p); if (!by) free(p);
    CASE(after_realloc) { char *old = calloc(1, 5); p = realloc(old, 6); sink = (by ? old : p)[0]; free(p); }
    CASE(freed_twice) p = malloc(5); KEEP(p); free(p); if (by) free(p);
    CASE(freed_inside) p = malloc(5); KEEP(p); free(p + by);
    CASE(freed_argument) free(by ? dst : 0);
    CASE(after_longjmp) if (!setjmp(back)) dive(9); use_stack(); nine[8 + by] = 1;
    CASE(assertion) if (by) fail(9); use_stack();
    CASE(thread) pthread_create(&thread, 0, fill_nine, nine + by); pthread_join(thread, (void **)&p); free(p);
    CASE(getline) { FILE *in = fmemopen(text, 7, "r"); p = malloc(size = 2); getline(&p, &size, in); sink = p[7]; free(p); fclose(in); }
    CASE(libc_memory) asprintf(&p, "%d", which); sink = p[1]; p = realloc(p, 99); p[98] = 1; free(p);
    CASE(own_allocator) fill(from_pool(40), 40);
    CASE(overlap) memcpy(text + 4 - by, text, 4);
    CASE(overlap_strcpy) text[3] = 0; strcpy(text + 4 - by, text);
    CASE(self_assignment) { struct { char bytes[9000]; } big = {0}, *same = &big; KEEP(&same); big = *same; }
    CASE(mempcpy) mempcpy(dst, src, 32 + by);
    CASE(bcopy) bcopy(src, nine, 9 + by);
    CASE(bzero) bzero(nine, 9 + by);
    CASE(memccpy) memccpy(nine, text, by ? 'z' : 'g', 9);
    CASE(memchr) sink = (long)memchr(text, by ? 'z' : 'g', 9);
    CASE(memrchr) sink = (long)memrchr(text, 'a', 8 + by);
    CASE(strlen) text[7] = by; sink = strlen(text);
    CASE(strchr) text[7] = by; sink = (long)strchr(text, 'z');
    CASE(strcmp) text[7] = by; sink = strcmp(text, "abcdefg\1");
    CASE(strncpy) strncpy(nine, text, 9 + by);
    CASE(strcat) strcpy(nine, text); strncat(nine, text, 1 + by);
    CASE(snprintf) snprintf(nine, 99, "%s%d", text, 9 + by);
    CASE(qsort) qsort(text, 8 + by, 1, compare);
    CASE(memcpy_chk) __builtin___memcpy_chk(nine, src, 9 + by, 99);
    CASE(complex_half) { _Complex float *volatile at = (_Complex float *)(text + by); sink = __imag__ *at; }
    CASE(complex_store) { _Complex float *volatile at = (_Complex float *)(text + by); *at = which; }
    CASE(rounding) assert(fegetround() == FE_TONEAREST); fesetround(FE_UPWARD); if (by) abort();
    CASE(divided) sink = which / (1 - by);
    CASE(trapped) if (by) __builtin_trap();
    CASE(aborted) if (by) abort();
    CASE(null) put(by ? 0 : nine, 1);
    CASE(in_libc) sink = atoi(by ? p : text);
    }
    KEEP(nine), KEEP(text);
}
