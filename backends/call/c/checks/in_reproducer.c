/* How a reproducer checks its call. */
static const char *const *buffer_names;
static int *verdict;

static void announce(const struct sf_stray *stray)
{
    const char *verb = stray->is_write ? "write" : "read";
    if (stray->sort == NEAR_BUFFER)
        printf("a stray %s of %ld bytes at byte %ld of %s\n", verb, stray->size, stray->offset,
               buffer_names[stray->area]);
    else if (stray->sort == FAR_AWAY)
        printf("a stray %s of %ld bytes, far from every buffer\n", verb, stray->size);
    else
        puts(stray->text);
    fflush(stdout);
    *verdict = 1;
}

static int is_checking(void) { return rules->image != 0; }

void sf_leave(void)
{
    puts("FAILED"), fflush(stdout);
    _exit(1);
}

/* `guard` is the size of the buffers' guards. A stray access sets `failed`. */
void sf_begin_checks(const struct sf_rules *given, const char *const *names, long guard, int *failed, void *frame)
{
    buffer_names = names, near = guard, verdict = failed;
    fill_on_demand();
    sf_redirect_imports();
    begin_checks(given, frame);
}
