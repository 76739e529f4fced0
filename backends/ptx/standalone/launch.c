/* Makes a recorded launch, and says what was wrong with it. */
#include <setjmp.h>

static jmp_buf way_out;
static const char *const *source_lines;

void sf_leave(void) { longjmp(way_out, 1); }

static void print_party(const Party *party, int is_access)
{
    u64 pc = party->pc;
    while (pc && !source_lines[pc])
        pc--;
    const char *access = party->manner & UPDATE ? "atomic update " : party->is_write ? "write " : "read ";
    if (party->kernel)
        printf("  %s%sby thread (%lu, %lu, %lu) of block (%lu, %lu, %lu), at %s\n",
               party->manner & ASYNCHRONOUS ? "asynchronous " : "", is_access ? access : "", party->thread[0],
               party->thread[1], party->thread[2], party->block[0], party->block[1], party->block[2], source_lines[pc]);
}

static void print_record(const Record *record, const Replay *replay)
{
    const char *name = record->area.name;
    s64 offset = record->address - record->area.start;
    for (int at = 0; !name && at < replay->buffer_count; at++)
        if (replay->areas[at].start == record->area.start)
            name = replay->areas[at].name, offset = record->address - replay->origins[at];
    if (record->sort == STRAY && *name)
        printf("a stray access of %lu bytes, at byte %ld of %s\n", record->size, offset, name);
    else if (record->sort == STRAY)
        printf("a stray access of %lu bytes, far from any buffer\n", record->size);
    else if (record->sort <= SUSPECTED_RACE)
        printf("a race: nothing orders two accesses to byte %ld of %s\n", offset, name), print_party(&record->other, 1);
    else
        printf("%s%s\n", record->sort == ASSERTION ? "an assertion failed: " : "", record->text);
    print_party(&record->party, record->sort <= SUSPECTED_RACE);
}

int replay_launch(const Replay *replay)
{
    enum { MOST_PRINTED = 4 };
    static s64 heartbeat;
    Call *given = calloc(1, sizeof *given + replay->buffer_count * sizeof(Area));
    *given = (Call){replay->seed, replay->options, 0, &heartbeat, replay->buffer_count};
    allocation_count = allocated_bytes = 0;
    for (int at = 0; at < replay->area_count; at++)
        if (at < replay->buffer_count)
            given->buffers[at] = replay->areas[at], given->buffers[at].name = 0;
        else if (grow_allocations())
            list_allocation(&replay->areas[at]);
    replay->kernel->parameters.bytes = replay->parameters, source_lines = replay->lines;
    ptx_begin(given);
    if (!setjmp(way_out))
        ptx_launch(replay->kernel, &replay->shape, replay->most_shared);
    int faults = 0, needs_suspects = replay->order_matters;
    for (const Record *record = ptx_records; record < ptx_records + ptx_status.records; record++)
        needs_suspects &= record->sort != RACE;
    for (const Record *record = ptx_records; record < ptx_records + ptx_status.records; record++)
        if ((record->sort != SUSPECTED_RACE || needs_suspects) && faults++ < MOST_PRINTED)
            print_record(record, replay);
    if (ptx_status.is_cut_short)
        puts("FAILED"), exit(1);
    return faults > 0;
}
