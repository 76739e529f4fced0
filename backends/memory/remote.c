/* The worker's side: an entry for `sf_call` that has a guest make the call. It follows mailbox.h. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern int (*sf_on_timeout)(uintptr_t pc);
extern void *sf_last_frames[];
void sf_record(int64_t type, int64_t first, int64_t second, const char *text, const char *file, int64_t line);

/* runtime.py has the same number. */
enum { EMULATOR_FAILED = 7 };

/* guest.py has the same. */
struct link {
    struct mailbox *mailbox;
    int64_t requests, replies, process;
};

struct request {
    struct link *link;
    void (*entry)(void *);
    /* If it points to a function, that says whether the call goes on once it has run out of time. */
    int (**grant_overtime)(void);
    uint64_t count, words[];
};

static const struct request *running;

/* Only the guest can end the call. */
static int on_timeout(uintptr_t pc)
{
    const struct request *request = running;
    if (!(request->grant_overtime && *request->grant_overtime && (*request->grant_overtime)()))
        syscall(SYS_tgkill, request->link->process, request->link->process, SIGALRM);
    running = request;
    return 1;
}

/* Whatever ended the guest would have ended the worker, had the kernel run in it. Returns if qemu itself gave up. */
static void end_likewise(struct link *link)
{
    int status = 0;
    while (waitpid(link->process, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!WIFSIGNALED(status))
        _exit(WEXITSTATUS(status));
    if (WTERMSIG(status) != SIGABRT || link->mailbox->is_dying)
        signal(WTERMSIG(status), SIG_DFL), raise(WTERMSIG(status));
    link->process = 0;
}

void sf_remote(const struct request *request)
{
    struct link *link = request->link;
    struct mailbox *mailbox = link->mailbox;
    mailbox->entry = request->entry;
    memcpy(mailbox->words, request->words, request->count * sizeof *request->words);
    running = request, sf_on_timeout = on_timeout;
    char turn = 0;
    long got = write(link->requests, &turn, 1);
    while (got == 1 && (got = read(link->replies, &turn, 1)) < 0 && errno == EINTR)
        got = 1;
    if (got < 1 && link->process)
        end_likewise(link);
    if (got < 1)
        return sf_record(EMULATOR_FAILED, 0, 0, 0, 0, 0);
    for (int i = 0; i < mailbox->logged; i++) {
        const __typeof__(*mailbox->log) *record = &mailbox->log[i];
        sf_record(record->type, record->first, record->second, record->text, record->file, record->line);
    }
    if (mailbox->logged)
        memcpy(sf_last_frames, mailbox->frames, sizeof mailbox->frames);
}
