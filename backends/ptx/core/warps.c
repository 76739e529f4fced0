/* Runs a warp. Each lane has its own pc, and those with the lowest run together, which makes them meet again. */

enum { TRIPS_IN_A_ROUND = 2048, REGISTER_BYTES = LANES * sizeof(u64), SPARE_REGISTERS = 8 };

/* The backward branch with the earliest target, in the present stretch of rounds. */
static Party widest_loop;
static u32 widest_target;
static int has_polled;

INLINE u32 true_lanes(const u64 *predicate)
{
    u64 lanes = 0;
    for (u64 lane = 0; lane < LANES; lane++)
        lanes |= (predicate[lane] & 1) << lane;
    return lanes;
}

INLINE void jump(Warp *warp, u32 lanes, u32 pc)
{
    for (u32 lane = 0; lane < LANES; lane++)
        warp->pcs[lane] = lanes >> lane & 1 ? pc : warp->pcs[lane];
}

INLINE u32 lowest_pc(const Warp *warp, u32 lanes)
{
    u32 lowest = ~0u;
    for (u32 lane = 0; lane < LANES; lane++)
        lowest = MIN(lowest, warp->pcs[lane] | ((lanes >> lane & 1) - 1));
    return lowest;
}

INLINE u32 lanes_at(const Warp *warp, u32 pc)
{
    u32 lanes = 0;
    for (u32 lane = 0; lane < LANES; lane++)
        lanes |= (u32)(warp->pcs[lane] == pc) << lane;
    return lanes;
}

/* Of a lane that is parked or waiting. */
INLINE const Instruction *held_at(const Warp *warp, int lane) { return kernel->code + warp->pcs[lane] - 1; }

INLINE u32 members_of(const Warp *warp, const Instruction *instruction, int lane)
{
    return instruction->members == NO_OPERAND ? ~0u : operand(warp, instruction->members)[lane];
}

/* Lanes may meet from different instructions of one form. Each then brings its own operands, and takes its results. */
static void meet_from_apart(Warp *warp, const Instruction *first, u32 lanes)
{
    u32 spares[SPARE_REGISTERS];
    Instruction joint = *first;
    joint.operands = spares;
    for (int at = 0; at < first->operand_count; at++) {
        spares[at] = kernel->register_bytes + at * REGISTER_BYTES;
        FOR_LANES(lane, lanes)
            operand(warp, spares[at])[lane] = operand(warp, held_at(warp, lane)->operands[at])[lane];
    }
    first->run(warp, &joint, lanes);
    for (int at = 0; at < first->outputs; at++)
        FOR_LANES(lane, lanes)
            operand(warp, held_at(warp, lane)->operands[at])[lane] = operand(warp, spares[at])[lane];
}

static void hold_meetings(Warp *warp)
{
    for (u32 left = warp->parked; left;) {
        int first = __builtin_ctz(left);
        const Instruction *instruction = held_at(warp, first);
        u32 members = members_of(warp, instruction, first), come = 0, together = lanes_at(warp, warp->pcs[first]);
        if (!(members >> first & 1))
            ptx_stop(ACCESS(0), first, PROMISE,
                     "a thread takes part in a warp-wide operation whose mask leaves it out");
        FOR_LANES(lane, warp->parked & members & (instruction->members == NO_OPERAND ? together : ~0u))
            if (held_at(warp, lane)->run == instruction->run && members_of(warp, held_at(warp, lane), lane) == members)
                come |= 1u << lane;
        left &= ~come;
        if (members & warp->live & ~come)
            continue;
        warp->parked &= ~come, warp->meeting = instruction;
        synchronise_lanes(warp, come);
        if (come & ~together)
            meet_from_apart(warp, instruction, come);
        else
            instruction->run(warp, instruction, come);
    }
}

INLINE int is_whole_meeting(const Warp *warp, const Instruction *instruction, u32 lanes)
{
    u32 members = ~0u;
    for (int lane = 0; lane < LANES; lane++)
        members &= members_of(warp, instruction, lane);
    return lanes == warp->live && !(lanes & ~members);
}

/* Whether lanes that take a backward branch must let others run, for whom they may be waiting. */
INLINE int must_rest(Warp *warp, const Instruction *instruction, u32 lanes)
{
    if (instruction->target < widest_target)
        widest_target = instruction->target, widest_loop = party_in(ACCESS(0), __builtin_ctz(lanes), 0);
    if (!warp->has_polled && ++warp->trips < TRIPS_IN_A_ROUND)
        return 0;
    has_polled |= warp->has_polled, warp->has_polled = 0;
    return is_interleaved = 1;
}

/* Set during a search for new cases. They are those of backends/guide/trace.c. */
static struct Tracer {
    void (*edge)(u64 place);
    void (*compare)(u64 place, u64 left, u64 right, u32 width);
} tracer;

static __attribute__((noinline)) void tell_tracer(Warp *warp, const Instruction *instruction, u32 lanes, u32 on)
{
    /* The size of their registers tells the kernels of one call apart well enough. */
    u64 place = kernel->register_bytes << 32 | (instruction - kernel->code) << 2, width = instruction->compared;
    if (instruction->guard != NO_OPERAND)
        tracer.edge(place | (on != 0) | (on != lanes) << 1);
    const u32 *codes = instruction->operands + instruction->outputs;
    FOR_LANES(lane, width ? on : 0) {
        u64 left = operand(warp, codes[0])[lane], right = operand(warp, codes[1])[lane], mask = ones(8 * width);
        tracer.compare(place, left & mask, right & mask, width);
    }
}

/* Until they part, must wait, or come to the pc at which the `next` lanes are. */
static void run_lanes(Warp *warp, u32 lanes, u32 pc, u32 next)
{
    for (const Instruction *code = kernel->code; pc < next;) {
        const Instruction *instruction = &code[pc++];
        u32 on = lanes;
        if (instruction->guard != NO_OPERAND)
            on &= true_lanes(operand(warp, instruction->guard)) ^ instruction->negation;
        kernel->marks[pc - 1] |= (on != 0) | (on != lanes) << 1;
        if (tracer.edge)
            tell_tracer(warp, instruction, lanes, on);
        if (!on)
            continue;
        if (instruction->flow == ONWARD) {
            instruction->run(warp, instruction, on);
        } else if (instruction->flow == MEETING && is_whole_meeting(warp, instruction, on)) {
            synchronise_lanes(warp, on);
            instruction->run(warp, warp->meeting = instruction, on);
        } else if (instruction->flow == BRANCH) {
            if (instruction->target < pc && must_rest(warp, instruction, on))
                warp->resting |= on;
            else if (on == lanes) {
                pc = instruction->target;
                continue;
            }
            jump(warp, on, instruction->target);
            lanes &= ~on;
            break;
        } else {
            if (instruction->flow == BARRIER)
                instruction->run(warp, instruction, on), warp->waiting |= on;
            warp->parked |= instruction->flow == MEETING ? on : 0;
            warp->live &= instruction->flow == EXIT ? ~on : ~0u;
            break;
        }
    }
    jump(warp, lanes, pc);
}

INLINE u32 ready_lanes(const Warp *warp) { return warp->live & ~(warp->parked | warp->waiting | warp->resting); }

static void run_warp(Warp *warp)
{
    for (u32 ready; (ready = ready_lanes(warp));) {
        u32 pc = lowest_pc(warp, ready), lanes = ready & lanes_at(warp, pc);
        run_lanes(warp, lanes, pc, lowest_pc(warp, ready & ~lanes));
        if (warp->parked)
            hold_meetings(warp);
    }
}
