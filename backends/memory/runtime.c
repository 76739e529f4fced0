/* Calls native code so that a fault or a timeout ends the call and not the process, and logs what happens. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* runtime.py has the same names and the same record. */
enum { SF_READ_FAULT, SF_WRITE_FAULT, SF_SIGNAL, SF_PROMISE, SF_ASSERTION, SF_ILLEGAL_INSTRUCTION };
struct sf_record {
    int64_t type, first, second, line;
    const char *text, *file;
};

enum { MOST_RECORDS = 32, MOST_FRAMES = 32, MOST_OPENED_PAGES = 4096 };
struct sf_record sf_log[MOST_RECORDS];
static volatile int logged;

/* By this, code with state of its own can tell that a new call has begun. */
int64_t sf_calls;

/* The return addresses on the stack when the latest call crashed or last threw, innermost first and ending in 0. */
void *sf_last_frames[MOST_FRAMES + 1];

/* A call may set this. It gets the address at which the timeout came, and returns whether the call goes on. */
int (*sf_on_timeout)(uintptr_t pc);

static sigjmp_buf way_out;
enum { RUNNING = 1, UNWINDING };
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

#if defined(__x86_64__)
static uintptr_t pc_of(const ucontext_t *context) { return context->uc_mcontext.gregs[REG_RIP]; }
static int is_write(const ucontext_t *context) { return (context->uc_mcontext.gregs[REG_ERR] & 2) != 0; }
/* ud2, which __builtin_trap gives. */
static int is_trap(const uint8_t *code) { return code[0] == 0x0f && code[1] == 0x0b; }

static void reset_float_mode(void)
{
    enum { DEFAULT_MXCSR = 0x1f80, STICKY_FLAGS = 0x3f, DEFAULT_X87 = 0x37f };
    uint16_t x87;
    if ((__builtin_ia32_stmxcsr() & ~STICKY_FLAGS) != DEFAULT_MXCSR)
        __builtin_ia32_ldmxcsr(DEFAULT_MXCSR);
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    if (x87 != DEFAULT_X87)
        __asm__ volatile("fninit");
    /* After MMX code that lacks this, every long double is a NaN. */
    __asm__ volatile("emms");
}
#elif defined(__aarch64__)
static uintptr_t pc_of(const ucontext_t *context) { return context->uc_mcontext.pc; }

static int is_write(const ucontext_t *context)
{
    /* The frame is a list of (magic, size) records; the one with magic "ESR\1" holds the fault's syndrome. */
    const uint32_t *record = (const uint32_t *)context->uc_mcontext.__reserved;
    for (; record[0]; record += record[1] / 4)
        if (record[0] == 0x45535201)
            return record[2] >> 6 & 1;
    return 0;
}

/* A trap raises SIGTRAP here. */
static int is_trap(const uint8_t *code) { return 0; }
static void reset_float_mode(void) { __asm__ volatile("msr fpcr, xzr"); }
#else
#error "stridefuzz runs native code on x86-64 and AArch64 only"
#endif

static int open_watched_page(uintptr_t address)
{
    uintptr_t page = getpagesize();
    for (int i = 0; i < watched_count; i++)
        if (watched[2 * i] <= address && address < watched[2 * i + 1] && opened_pages++ < MOST_OPENED_PAGES)
            return mprotect((void *)(address & -page), page, PROT_READ | PROT_WRITE) == 0;
    return 0;
}

static void keep_frames(uintptr_t pc)
{
    /* The address of the instruction itself comes first, made to look like a return address. */
    sf_last_frames[0] = (void *)(pc + 1), sf_last_frames[1] = 0;
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES), at = 0, kept = 1;
    while (at < count && frames[at++] != (void *)pc)
        continue;
    while (at < count)
        sf_last_frames[kept++] = frames[at++];
    sf_last_frames[kept] = 0;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    /* Walking a damaged stack can fault in turn. */
    if (armed == UNWINDING)
        sf_leave();
    int is_fault = number == SIGSEGV && info->si_code == SEGV_ACCERR;
    int type = is_fault ? (is_write(context) ? SF_WRITE_FAULT : SF_READ_FAULT) : SF_SIGNAL;
    if (number == SIGILL && info->si_code > 0 && !is_trap(info->si_addr))
        type = SF_ILLEGAL_INSTRUCTION;
    sf_record(type, (int64_t)info->si_addr, number, 0, 0, 0);
    if (armed && number != SIGALRM) {
        armed = UNWINDING;
        keep_frames(pc_of(context));
    }
    sf_leave();
    if (is_fault && open_watched_page((uintptr_t)info->si_addr))
        return;
    signal(number, SIG_DFL);
    raise(number);
}

/* `sf_on_timeout` may make a protected call of its own, so the state of this one is put aside. */
static int may_go_on(uintptr_t pc)
{
    struct sf_record log[MOST_RECORDS];
    sigjmp_buf way;
    int (*ask)(uintptr_t) = sf_on_timeout, count = logged, error = errno;
    int64_t call = sf_calls;
    memcpy(log, sf_log, sizeof log), memcpy(way, way_out, sizeof way);
    armed = 0;
    int answer = ask(pc);
    memcpy(sf_log, log, sizeof log), memcpy(way_out, way, sizeof way);
    sf_on_timeout = ask, logged = count, errno = error, sf_calls = call, armed = RUNNING;
    return answer;
}

static void on_alarm(int number, siginfo_t *info, void *context)
{
    /* An alarm of `sf_alarm` is only for a call that has an `sf_on_timeout`, and it may come late. */
    if (armed && sf_on_timeout ? !may_go_on(pc_of(context)) : info->si_code != SI_TIMER)
        on_signal(number, info, context);
}

/* Has `sf_on_timeout` asked early. 0 cancels that. */
void sf_alarm(long microseconds)
{
    static __thread int has_timer, timer;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = syscall(SYS_gettid)};
    has_timer = has_timer || !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);
    struct itimerspec when = {.it_value = {microseconds / 1000000, microseconds % 1000000 * 1000}};
    if (has_timer)
        syscall(SYS_timer_settime, timer, 0, &when, 0);
}

void sf_install(void)
{
    /* A stack of its own lets the handler run when the kernel has overflowed the thread's. */
    static char stack[1 << 17];
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
    for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, 0);
    /* That stack is too small for `sf_on_timeout`. */
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART},
              0);
}

/* The first backtrace loads the unwinder, which a signal handler must not do. */
static __attribute__((constructor)) void load_unwinder(void) { backtrace(sf_last_frames, 1); }

/* Returns the number of records. */
int sf_call(void (*entry)(void *), void *arguments)
{
    static int64_t started;
    logged = 0, sf_calls = ++started, sf_last_frames[0] = 0, sf_on_timeout = 0;
    reset_float_mode();
    if (sigsetjmp(way_out, 0) == 0) {
        armed = RUNNING;
        entry(arguments);
    }
    armed = 0;
    reset_float_mode();
    return logged;
}

void sf_watch(const uintptr_t *ranges, int count)
{
    /* The code about to run may have brought handlers of its own. */
    sf_install();
    reset_float_mode();
    logged = opened_pages = 0;
    watched = ranges;
    watched_count = count;
}

/* Returns the number of records. */
int sf_unwatch(void)
{
    watched_count = 0;
    reset_float_mode();
    return logged;
}
