/* The C library's memory and string functions. Kernels are linked with --wrap for each. */

/* Not inlined, so that this library is quicker to build. */
static __attribute__((noinline)) void reads(const void *start, size_t size) { check(start, size, READ); }
static __attribute__((noinline)) void writes(const void *start, size_t size) { check(start, size, WRITE); }

/* Compilers copy a struct onto itself with memcpy, so that is no overlap. */
static __attribute__((noinline)) void *copy(const char *function, void *to, const void *from, size_t size)
{
    uintptr_t apart = to > from ? (uintptr_t)to - (uintptr_t)from : (uintptr_t)from - (uintptr_t)to;
    reads(from, size), writes(to, size);
    if (apart && apart < size)
        record_misuse(OVERLAP, "the source and destination of %s overlap by %lu byte%s; only memmove allows that",
                      function, size - apart, plural(size - apart));
    return memmove(to, from, size);
}

void *__wrap_memmove(void *to, const void *from, size_t size)
{
    return reads(from, size), writes(to, size), memmove(to, from, size);
}
void *__wrap_memset(void *to, int byte, size_t size) { return writes(to, size), memset(to, byte, size); }
void *__wrap_memcpy(void *to, const void *from, size_t size) { return copy("memcpy", to, from, size); }
void *__wrap_mempcpy(void *to, const void *from, size_t size) { return (char *)copy("mempcpy", to, from, size) + size; }
void __wrap_bcopy(const void *from, void *to, size_t size) { __wrap_memmove(to, from, size); }
void __wrap_bzero(void *to, size_t size) { __wrap_memset(to, 0, size); }

/* A search for new cases sets this, to learn what a kernel looks for. */
void (*sf_on_comparison)(const void *a, const void *b, size_t size, int is_text, void *caller);
#define COMPARING(a, b, size, is_text) \
    (sf_on_comparison ? sf_on_comparison(a, b, size, is_text, __builtin_return_address(0)) : (void)0)

int __wrap_memcmp(const void *a, const void *b, size_t size)
{
    return reads(a, size), reads(b, size), COMPARING(a, b, size, 0), memcmp(a, b, size);
}
void __wrap_swab(const void *from, void *to, ssize_t size)
{
    if (size > 0)
        reads(from, size & -2), writes(to, size & -2), swab(from, to, size);
}

void __wrap_qsort(void *start, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    writes(start, count * size), qsort(start, count, size, compare);
}

enum { WIDE = sizeof(wchar_t) };
void *__wrap_wmemcpy(void *to, const void *from, size_t count) { return copy("wmemcpy", to, from, count * WIDE); }
void *__wrap_wmemmove(void *to, const void *from, size_t count) { return __wrap_memmove(to, from, count * WIDE); }
void *__wrap_wmemset(void *to, wchar_t value, size_t count)
{
    return writes(to, count * WIDE), wmemset(to, value, count);
}
int __wrap_wmemcmp(const void *a, const void *b, size_t count)
{
    return reads(a, count * WIDE), reads(b, count * WIDE), wmemcmp(a, b, count);
}
size_t __wrap_wcslen(const wchar_t *text) { return reads(text, (wcslen(text) + 1) * WIDE), wcslen(text); }

/*
 * A search reads no further than what it finds. It goes a page at a time, so that one which runs off the end of a
 * buffer is recorded before it faults.
 */
void *__wrap_memchr(const void *start, int byte, size_t size)
{
    for (const char *at = start; size;) {
        size_t in_page = 4096 - (uintptr_t)at % 4096, step = size < in_page ? size : in_page;
        reads(at, 1);
        const char *found = memchr(at, byte, step);
        reads(at, found ? found + 1 - at : step);
        if (found)
            return (void *)found;
        at += step, size -= step;
    }
    return 0;
}

void *__wrap_memrchr(const void *start, int byte, size_t size)
{
    const char *found = memrchr(start, byte, size), *first = found ? found : start;
    return reads(first, (const char *)start + size - first), (void *)found;
}

void *__wrap_memmem(const void *text, size_t size, const void *part, size_t part_size)
{
    return reads(text, size), reads(part, part_size), memmem(text, size, part, part_size);
}

void *__wrap_memccpy(void *to, const void *from, int byte, size_t size)
{
    const char *last = __wrap_memchr(from, byte, size);
    size = last ? last + 1 - (const char *)from : size;
    return copy("memccpy", to, from, size), last ? (char *)to + size : 0;
}

size_t __wrap_strnlen(const char *text, size_t most)
{
    const char *end = __wrap_memchr(text, 0, most);
    return end ? end - text : most;
}

void *__wrap_rawmemchr(const void *start, int byte) { return __wrap_memchr(start, byte, SIZE_MAX); }
size_t __wrap_strlen(const char *text) { return __wrap_strnlen(text, SIZE_MAX); }
char *__wrap_strrchr(const char *text, int byte) { return __wrap_strlen(text), strrchr(text, byte); }
char *__wrap_strcpy(char *to, const char *from) { return copy("strcpy", to, from, __wrap_strlen(from) + 1); }
char *__wrap_stpcpy(char *to, const char *from) { return to + strlen(__wrap_strcpy(to, from)); }
char *__wrap_strcat(char *to, const char *from) { return __wrap_strcpy(to + __wrap_strlen(to), from), to; }

char *__wrap_stpncpy(char *to, const char *from, size_t size)
{
    size_t length = __wrap_strnlen(from, size);
    return copy("strncpy", to, from, length), __wrap_memset(to + length, 0, size - length);
}

char *__wrap_strncpy(char *to, const char *from, size_t size) { return __wrap_stpncpy(to, from, size), to; }

char *__wrap_strncat(char *to, const char *from, size_t most)
{
    size_t length = __wrap_strnlen(from, most);
    char *end = copy("strncat", to + __wrap_strlen(to), from, length);
    return __wrap_memset(end + length, 0, 1), to;
}

static char *duplicate(const char *text, size_t most, const void *caller)
{
    size_t length = __wrap_strnlen(text, most);
    char *twin = allocate(length + 1, 0, caller);
    return twin ? (twin[length] = 0, memcpy(twin, text, length)) : 0;
}

char *__wrap_strdup(const char *text) { return duplicate(text, SIZE_MAX, CALLER); }
char *__wrap_strndup(const char *text, size_t most) { return duplicate(text, most, CALLER); }

static int compare_texts(int (*compare)(const char *, const char *, size_t), const char *a, const char *b, size_t most)
{
    for (size_t i = 0; i < most; i++) {
        reads(a + i, 1), reads(b + i, 1);
        int order = compare(a + i, b + i, 1);
        if (order || !a[i])
            return order;
    }
    return 0;
}

int __wrap_strcmp(const char *a, const char *b)
{
    return COMPARING(a, b, SIZE_MAX, 1), compare_texts(strncmp, a, b, SIZE_MAX);
}
int __wrap_strncmp(const char *a, const char *b, size_t most)
{
    return COMPARING(a, b, most, 1), compare_texts(strncmp, a, b, most);
}
int __wrap_strcasecmp(const char *a, const char *b) { return compare_texts(strncasecmp, a, b, SIZE_MAX); }
int __wrap_strncasecmp(const char *a, const char *b, size_t most) { return compare_texts(strncasecmp, a, b, most); }

static size_t read_through(const char *text, size_t last) { return reads(text, last + 1), last; }
static char *unless_at_end(const char *at) { return *at ? (char *)at : 0; }

size_t __wrap_strspn(const char *text, const char *set)
{
    return __wrap_strlen(set), read_through(text, strspn(text, set));
}
size_t __wrap_strcspn(const char *text, const char *set)
{
    return __wrap_strlen(set), read_through(text, strcspn(text, set));
}
char *__wrap_strpbrk(const char *text, const char *set) { return unless_at_end(text + __wrap_strcspn(text, set)); }
char *__wrap_strchrnul(const char *text, int byte)
{
    return (char *)text + read_through(text, strchrnul(text, byte) - text);
}
char *__wrap_strchr(const char *text, int byte) { return __wrap_strchrnul(text, byte), strchr(text, byte); }

char *__wrap_strstr(const char *text, const char *part)
{
    size_t length = __wrap_strlen(part);
    char *found = strstr(text, part);
    return reads(text, found ? found - text + length : strlen(text) + 1), found;
}

int __wrap_vsnprintf(char *to, size_t size, const char *format, va_list values)
{
    va_list again;
    va_copy(again, values);
    size_t needed = vsnprintf(0, 0, format, again) + 1ul;
    va_end(again);
    size = needed < size ? needed : size;
    return writes(to, size), vsnprintf(to, size, format, values);
}

#define PRINT(size)                                                                                                    \
    {                                                                                                                  \
        va_list values;                                                                                                \
        va_start(values, format);                                                                                      \
        int length = __wrap_vsnprintf(to, size, format, values);                                                       \
        va_end(values);                                                                                                \
        return length;                                                                                                 \
    }
int __wrap_snprintf(char *to, size_t size, const char *format, ...)
    PRINT(size) int __wrap_sprintf(char *to, const char *format, ...)
        PRINT(SIZE_MAX) int __wrap___snprintf_chk(char *to, size_t size, int flag, size_t room, const char *format, ...)
            PRINT(size) int __wrap___sprintf_chk(char *to, int flag, size_t room, const char *format, ...)
                PRINT(SIZE_MAX) int __wrap_vsprintf(char *to, const char *format, va_list values)
{
    return __wrap_vsnprintf(to, SIZE_MAX, format, values);
}

/* Other names for the same. The last argument of a _chk form, the room at the destination, adds nothing here. */
#define ALSO(name, other) extern __typeof__(__wrap_##other) name SAME_AS(other);
ALSO(__wrap_bcmp, memcmp) ALSO(__wrap_explicit_bzero, bzero) ALSO(__wrap___explicit_bzero_chk, bzero)
ALSO(__wrap___memcpy_chk, memcpy) ALSO(__wrap___mempcpy_chk, mempcpy) ALSO(__wrap___memmove_chk, memmove)
ALSO(__wrap___memset_chk, memset) ALSO(__wrap___strcpy_chk, strcpy) ALSO(__wrap___stpcpy_chk, stpcpy)
ALSO(__wrap___strncpy_chk, strncpy) ALSO(__wrap___stpncpy_chk, stpncpy) ALSO(__wrap___strcat_chk, strcat)
ALSO(__wrap___strncat_chk, strncat) ALSO(__wrap___wmemcpy_chk, wmemcpy) ALSO(__wrap___wmemmove_chk, wmemmove)
ALSO(__wrap___wmemset_chk, wmemset)
/* What newer releases of clang call. */
ALSO(__asan_memcpy, memcpy) ALSO(__asan_memmove, memmove) ALSO(__asan_memset, memset)
