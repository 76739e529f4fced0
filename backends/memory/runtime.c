/* Calls native code so that a fault or a timeout ends the call and not the process, and logs what happens. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <linux/futex.h>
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
enum { SF_READ_FAULT, SF_WRITE_FAULT, SF_SIGNAL, SF_PROMISE, SF_ASSERTION, SF_ILLEGAL_INSTRUCTION, SF_CONVENTION };
struct sf_record {
    int64_t type, first, second, line;
    const char *text, *file;
};

enum { MOST_RECORDS = 32, MOST_FRAMES = 32, MOST_OPENED_PAGES = 4096 };
struct sf_record sf_log[MOST_RECORDS];
static volatile int logged;
/* The latest of them, or type -1. */
struct sf_record sf_last_record;

/* By this, code with state of its own can tell that a new call has begun. */
int64_t sf_calls;

/* The return addresses on the stack when the latest call crashed or last threw, innermost first and ending in 0. */
void *sf_last_frames[MOST_FRAMES + 1];

/* A call may set this. It gets the address at which the timeout came, and returns whether the call goes on. */
int (*sf_on_timeout)(uintptr_t pc);

static sigjmp_buf way_out;
enum { RUNNING = 1, UNWINDING };
static __thread __attribute__((tls_model("initial-exec"))) volatile int armed;
/* The thread that is in a protected call, or 0. */
static volatile int caller;

/* In pages.c. */
static int is_readable(uintptr_t address), lend_page(uintptr_t address);
static void take_pages_back(void);

/* In processors.c. */
static uintptr_t pc_of(const ucontext_t *context);
static int is_write(const ucontext_t *context);
static int is_trap(const uint8_t *code);
static void reset_float_mode(void);

#ifdef SF_GUEST
/* In guest.c. An emulator leaves the guards of shared memory unmapped. */
static int is_shared(uintptr_t address);
static void note_death(void);
#else
static int is_shared(uintptr_t address) { return 0; }
static void note_death(void) {}
#endif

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
        sf_log[logged] = sf_last_record = (struct sf_record){type, first, second, line, text, file};
        logged++;
    }
}

/* `text` is a printf format for the promised and the actual number. */
void sf_broken_promise(const char *text, int64_t promised, int64_t actual, const char *file, int line)
{
    sf_record(SF_PROMISE, promised, actual, text, file, line);
}

void sf_broken_convention(const char *text) { sf_record(SF_CONVENTION, 0, 0, text, 0, 0); }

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

static int open_watched_page(uintptr_t address)
{
    uintptr_t page = getpagesize();
    for (int i = 0; i < watched_count; i++)
        if (watched[2 * i] <= address && address < watched[2 * i + 1] && opened_pages++ < MOST_OPENED_PAGES)
            return mprotect((void *)(address & -page), page, PROT_READ | PROT_WRITE) == 0;
    return 0;
}

/* In hexadecimal, and as much of it as the longest instruction takes. */
static const char *code_at(const uint8_t *code)
{
    static char text[2 * 15 + 1];
    for (int i = 0; i < 15 && is_readable((uintptr_t)(code + i)); i++)
        sprintf(text + 2 * i, "%02x", code[i]);
    return text;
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
    /* Another thread has passed it on. */
    if (number == SIGILL && sf_last_record.type == SF_ILLEGAL_INSTRUCTION)
        sf_leave();
    uintptr_t address = (uintptr_t)info->si_addr;
    int is_fault = number == SIGSEGV && (info->si_code == SEGV_ACCERR || is_shared(address));
    int type = is_fault ? (is_write(context) ? SF_WRITE_FAULT : SF_READ_FAULT) : SF_SIGNAL;
    if (number == SIGILL && info->si_code > 0 && !is_trap((void *)pc_of(context)))
        type = SF_ILLEGAL_INSTRUCTION;
    sf_record(type, address, number, type == SF_ILLEGAL_INSTRUCTION ? code_at((void *)pc_of(context)) : 0, 0, 0);
    if (armed && number != SIGALRM) {
        armed = UNWINDING;
        keep_frames(pc_of(context));
    }
    sf_leave();
    if (is_fault && (caller ? lend_page(address) : open_watched_page(address)))
        return;
    /* Nothing more is tested after this one, so the thread need not go on. */
    if (type == SF_ILLEGAL_INSTRUCTION && caller && !syscall(SYS_tgkill, getpid(), caller, SIGILL))
        for (;;)
            pause();
    note_death();
    signal(number, SIG_DFL);
    raise(number);
}

/* `sf_on_timeout` may make a protected call of its own, so the state of this one is put aside. */
static int may_go_on(uintptr_t pc)
{
    struct sf_record log[MOST_RECORDS];
    sigjmp_buf way;
    int (*ask)(uintptr_t) = sf_on_timeout, count = logged, error = errno, thread = caller;
    int64_t call = sf_calls;
    memcpy(log, sf_log, sizeof log), memcpy(way, way_out, sizeof way);
    armed = 0;
    int answer = ask(pc);
    memcpy(sf_log, log, sizeof log), memcpy(way_out, way, sizeof way);
    sf_on_timeout = ask, logged = count, errno = error, sf_calls = call, caller = thread, armed = RUNNING;
    return answer;
}

static void on_alarm(int number, siginfo_t *info, void *context)
{
#ifdef SF_GUEST
    /* The call ended while the worker was passing its alarm on. */
    if (!armed)
        return;
#endif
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
    static __thread __attribute__((tls_model("initial-exec"))) int thread;
    logged = 0, sf_calls = ++started, sf_last_frames[0] = 0, sf_on_timeout = 0, sf_last_record.type = -1;
    caller = thread = thread ? thread : syscall(SYS_gettid);
    reset_float_mode();
    if (sigsetjmp(way_out, 0) == 0) {
        armed = RUNNING;
        entry(arguments);
    }
    armed = caller = 0;
    take_pages_back();
    reset_float_mode();
    return logged;
}

static int is_handled_by(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action;
    return !sigaction(number, 0, &action) && action.sa_sigaction == handler;
}

void sf_watch(const uintptr_t *ranges, int count)
{
    /* The code about to run may have brought handlers of its own, for crashes or for a timer. */
    if (!is_handled_by(SIGSEGV, on_signal) || !is_handled_by(SIGALRM, on_alarm))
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
