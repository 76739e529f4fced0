/* What a worker and its guest, a process under qemu, tell each other. A byte on a pipe says whose turn it is. */
#include <stdint.h>

enum { MAILED_RECORDS = 32, MAILED_FRAMES = 33, MAILED_TEXT = 1024 };

struct mailbox {
    /* guest.py reads these two, which the guest sets as it starts. */
    uint64_t apply, dlsym;
    void (*entry)(void *);
    int64_t logged;
    /* A signal of the guest's own is about to end it. */
    int64_t is_dying;
    void *frames[MAILED_FRAMES];
    struct {
        int64_t type, first, second, line;
        char text[MAILED_TEXT], file[MAILED_TEXT];
    } log[MAILED_RECORDS];
    uint64_t words[];
};
