/* The guest's side: it makes the protected calls that its worker asks for. It follows runtime.c and mailbox.h. */
#include <sys/resource.h>

/* shared.py keeps this at the start of the window: each range that is no guard, in the order that they came. */
static const struct window {
    uint64_t size, count;
    struct {
        uint64_t start, size;
    } ranges[];
} *window;

static int is_shared(uintptr_t address) { return address - (uintptr_t)window < window->size; }

static void map_shared(int file, uintptr_t address, uintptr_t size, uintptr_t offset)
{
    if (mmap((void *)address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset) == MAP_FAILED)
        perror("cannot map the memory that is shared with qemu"), _exit(1);
}

static int shared_file;
static struct mailbox *mailbox;

static void note_death(void) { mailbox->is_dying = 1; }

/* Moves some pages to `twin`, in the window, and leaves them at their own address too. */
void sf_share(uintptr_t address, uintptr_t size, uintptr_t twin)
{
    memcpy((void *)twin, (void *)address, size);
    map_shared(shared_file, address, size, twin - (uintptr_t)window);
}

static void post(void)
{
    for (int i = 0; i < logged; i++) {
        memcpy(&mailbox->log[i], &sf_log[i], 4 * sizeof(int64_t));
        snprintf(mailbox->log[i].text, MAILED_TEXT, "%s", sf_log[i].text ? sf_log[i].text : "");
        snprintf(mailbox->log[i].file, MAILED_TEXT, "%s", sf_log[i].file ? sf_log[i].file : "");
    }
    memcpy(mailbox->frames, sf_last_frames, sizeof mailbox->frames);
}

/* The arguments are numbers: the two pipes, the window's file, address and table's size, and the mailbox. */
int main(int count, char **arguments)
{
    uint64_t numbers[6], mapped = 0;
    for (int i = 0; i < 6; i++)
        numbers[i] = strtoull(arguments[1 + i], 0, 10);
    int requests = numbers[0], replies = numbers[1];
    mailbox = (void *)numbers[5];
    shared_file = numbers[2], window = (void *)numbers[3];
    map_shared(shared_file, numbers[3], numbers[4], 0);
    /* qemu would write a core file of its own. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    sf_install();
    for (char turn;;) {
        long got = read(requests, &turn, 1);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 1)
            _exit(0);
        for (; mapped < window->count; mapped++) {
            uintptr_t start = window->ranges[mapped].start;
            map_shared(shared_file, start, window->ranges[mapped].size, start - (uintptr_t)window);
        }
        if (!mailbox->entry)
            mailbox->apply = (uintptr_t)sf_apply, mailbox->dlsym = (uintptr_t)dlsym;
        else if ((mailbox->logged = sf_call(mailbox->entry, mailbox->words)))
            post();
        if (write(replies, &turn, 1) < 1)
            _exit(0);
    }
}
