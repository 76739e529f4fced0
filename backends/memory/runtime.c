/* Calls native code so that a fault or a timeout ends the call and not the process, and logs what happens. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* runtime.py has the same names and the same record. */
enum { SF_READ_FAULT, SF_WRITE_FAULT, SF_SIGNAL, SF_PROMISE, SF_ASSERTION };
struct sf_record {
    int64_t type, first, second, line;
    const char *text, *file;
};

enum { MOST_RECORDS = 32, MOST_OPENED_PAGES = 4096 };
struct sf_record sf_log[MOST_RECORDS];
static volatile int logged;

/* By this, code with state of its own can tell that a new call has begun. */
int64_t sf_calls;

static sigjmp_buf way_out;
static __thread __attribute__((tls_model("initial-exec"))) volatile int armed;

/* Pairs of addresses between which a fault opens the page and goes on. */
static const uintptr_t *volatile watched;
static volatile int watched_count, opened_pages;

void sf_record(int64_t type, int64_t first, int64_t second, const char *text, const char *file, int64_t line)
{
    /* A loop repeats one complaint; the last slot is kept for what ends the call. */
    int last_word = type != SF_PROMISE;
    for (int i = 0; i < logged; i++)
        if (sf_log[i].type == type && sf_log[i].line == line && sf_log[i].text == text)
            return;
    if (logged < MOST_RECORDS - !last_word) {
        sf_log[logged] = (struct sf_record){type, first, second, line, text, file};
        logged++;
    }
}

/* `text` is a printf format for the promised and the actual number. */
void sf_broken_promise(const char *text, int64_t promised, int64_t actual, const char *file, int line)
{
    sf_record(SF_PROMISE, promised, actual, text, file, line);
}

/* Ends the protected call, if this thread is in one. */
void sf_leave(void)
{
    if (armed)
        siglongjmp(way_out, 1);
}

/* Ends the protected call for a failed assertion or an exception. `text` need not outlive the call. */
void sf_give_up(const char *what, const char *text, const char *file, int line)
{
    static char message[1024];
    snprintf(message, sizeof message, "%s: %s", what, text);
    sf_record(SF_ASSERTION, 0, 0, message, file, line);
    sf_leave();
    fprintf(stderr, "%s\n", message);
    abort();
}

/* Kernels are linked with --wrap=__assert_fail. */
void __wrap___assert_fail(const char *condition, const char *file, unsigned line, const char *function)
{
    sf_give_up("an assertion failed", condition, file, line);
}

static int is_write(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (context->uc_mcontext.gregs[REG_ERR] & 2) != 0;
#elif defined(__aarch64__)
    /* The frame is a list of (magic, size) records; the one with magic "ESR\1" holds the fault's syndrome. */
    const uint32_t *record = (const uint32_t *)context->uc_mcontext.__reserved;
    for (; record[0]; record += record[1] / 4)
        if (record[0] == 0x45535201)
            return record[2] >> 6 & 1;
    return 0;
#else
#error "stridefuzz runs native code on x86-64 and AArch64 only"
#endif
}

static int open_watched_page(uintptr_t address)
{
    uintptr_t page = getpagesize();
    for (int i = 0; i < watched_count; i++)
        if (watched[2 * i] <= address && address < watched[2 * i + 1] && opened_pages++ < MOST_OPENED_PAGES)
            return mprotect((void *)(address & -page), page, PROT_READ | PROT_WRITE) == 0;
    return 0;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int is_fault = number == SIGSEGV && info->si_code == SEGV_ACCERR;
    if (is_fault)
        sf_record(is_write(context) ? SF_WRITE_FAULT : SF_READ_FAULT, (int64_t)info->si_addr, number, 0, 0, 0);
    else
        sf_record(SF_SIGNAL, (int64_t)info->si_addr, number, 0, 0, 0);
    sf_leave();
    if (is_fault && open_watched_page((uintptr_t)info->si_addr))
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void sf_install(void)
{
    /* A stack of its own lets the handler run when the kernel has overflowed the thread's. */
    static char stack[1 << 17];
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGALRM};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
    for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, 0);
}

/* Returns the number of records. */
int sf_call(void (*entry)(void *), void *arguments)
{
    logged = 0;
    sf_calls++;
    if (sigsetjmp(way_out, 0) == 0) {
        armed = 1;
        entry(arguments);
    }
    armed = 0;
    return logged;
}

void sf_watch(const uintptr_t *ranges, int count)
{
    /* The code about to run may have brought handlers of its own. */
    sf_install();
    logged = opened_pages = 0;
    watched = ranges;
    watched_count = count;
}

/* Returns the number of records. */
int sf_unwatch(void)
{
    watched_count = 0;
    return logged;
}
