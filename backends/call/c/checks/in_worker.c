/* How a worker makes a checked call, inside `sf_call` of runtime.c. */
extern int (*sf_on_timeout)(uintptr_t pc);
extern void *sf_last_frames[];
extern int64_t sf_calls;
void sf_alarm(long microseconds);

/* Returns whether a call that has run out of time gets more. It is Python, and runs in a signal handler. */
int (*sf_grant_overtime)(void);
/* The rules of the running call, for that function. */
const struct sf_rules *sf_running;

static int64_t checked_call;
static int delays;

static void announce(const struct sf_stray *stray) {}
static int is_checking(void) { return checked_call == sf_calls; }

static int on_timeout(uintptr_t pc)
{
    /* Python must not run in the middle of malloc. A call that stays out of its own code so long is waiting. */
    if (!is_in_image(pc) && delays++ < 30) {
        sf_alarm(500);
        return 1;
    }
    delays = 0;
    sf_alarm(0);
    return sf_grant_overtime && sf_grant_overtime();
}

void sf_checked_call(struct sf_rules *given)
{
    static int is_unfinished;
    /* A call that was left may have held the lock. */
    if (is_unfinished)
        has_jumped = 1, unlock_heap();
    begin_checks(sf_running = given, __builtin_frame_address(0));
    is_unfinished = 1, checked_call = sf_calls, thrown_from = sf_last_frames, sf_on_timeout = on_timeout;
    given->invoke(given->areas + given->count);
    is_unfinished = checked_call = 0, sf_on_timeout = 0;
    /* The alarm would wake the next call from a sleep that is a hang. */
    if (delays)
        delays = 0, sf_alarm(0);
}
