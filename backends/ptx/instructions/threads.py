"""Control flow, barriers, and operations across the lanes of a warp."""

from stridefuzz.backends.ptx.instructions.form import Effect, Flow, Form, Part, defines, each_lane

_SOURCE_LANES = {"up": "lane - b", "down": "lane + b", "bfly": "lane ^ b", "idx": "(lane & segment) | (b & ~segment)"}
_VOTES = {"all": "votes == voters", "any": "votes != 0", "uni": "!votes || votes == voters", "ballot": "votes"}
_REDUCTIONS = {"add": "a + b", "min": "MIN(a, b)", "max": "MAX(a, b)", "and": "a & b", "or": "a | b", "xor": "a ^ b"}
_COUNTS = {"popc": "warp->votes", "and": "warp->votes == warp->voters", "or": "warp->votes != 0"}


def _meeting(code: str, *, writes: bool = True) -> Effect:
    return Effect(code, writes, flow=Flow.MEETING, has_members=True)


def _copied(operand: Part) -> str:
    """A result may overwrite it while other lanes have yet to read it."""
    return f"u64 given[LANES]; FOR_ALL_LANES(lane) given[lane] = {operand.word};\n"


@defines("bra")
def _branch(form: Form) -> Effect:
    return Effect("", writes=False, flow=Flow.BRANCH)


@defines("exit")
def _exit(form: Form) -> Effect:
    return Effect("", writes=False, flow=Flow.EXIT)


@defines("trap", "brkpt")
def _trap(form: Form) -> Effect:
    return Effect('ptx_stop(ACCESS(0), __builtin_ctz(lanes), TRAP, "the kernel ran into a trap");', writes=False)


@defines("nanosleep")
def _sleep(form: Form) -> Effect:
    form.type(("u32",))
    form.operands(1)
    return Effect("warp->has_polled = 1;", writes=False)


@defines("griddepcontrol")
def _depend_on_other_grids(form: Form) -> Effect:
    """Launches never overlap here."""
    form.need("wait", "launch_dependents")
    return Effect(";", writes=False)


@defines("setmaxnreg")
def _set_registers(form: Form) -> Effect:
    for choices in (("inc", "dec"), ("sync",), ("aligned",), ("u32",)):
        form.need(*choices)
    form.operands(1)
    return Effect(";", writes=False)


@defines("bar", "barrier")
def _barrier(form: Form) -> Effect:
    if form.take("warp") and form.need("sync"):
        form.operands(1)[0].words(1)
        return _meeting(";", writes=False)
    form.take("cta")
    form.take("aligned")
    way = form.need("sync", "arrive", "red")
    operands = form.operands(3, 4) if way == "red" else form.operands(2, *[1] * (way == "sync"))
    number, *count = operands[1:-1] if way == "red" else operands
    expected = count[0].word if count else "0"
    come = f"ptx_come_to_barrier(ACCESS(0), lanes, {number.word} % BARRIERS, {expected}, {way == 'arrive':d});"
    code = f"{{ int lane = __builtin_ctz(lanes); {come} }}"
    if way == "red":
        result = _COUNTS[form.need(*_COUNTS)]
        form.type(("u32", "pred"))
        taken, voted = (
            each_lane(f"{operands[0].word} = {result};"),
            each_lane(f"warp->votes += {operands[-1].word} & 1;"),
        )
        code = f"if (warp->is_released) {{ {taken} }} else {{ {code} {voted} }}"
    return Effect(code, way == "red", flow=Flow.BARRIER)


@defines("activemask")
def _active_mask(form: Form) -> Effect:
    form.type(("b32",))
    return Effect(each_lane(f"{form.operands(1)[0].word} = lanes;"))


@defines("shfl")
def _shuffle(form: Form) -> Effect:
    form.need("sync")
    form.type(("b32",))
    mode, (target, value, amount, bounds, members) = form.need(*_SOURCE_LANES), form.operands(5)
    result, *in_range = target.words(1, 2)
    code = (
        f"int b = {amount.word} % LANES, segment = {bounds.word} >> 8 & 31;\n"
        f"int limit = (lane & segment) | ({bounds.word} & 31 & ~segment), source = {_SOURCE_LANES[mode]};\n"
        f"int is_in_range = source {'>=' if mode == 'up' else '<='} limit;\n"
        "source = is_in_range ? source : lane;\n"
        f"{result} = (lanes & {members.word}) >> source & 1 ? given[source] : ptx_undefined(access, lane);"
        + "".join(f" {word} = is_in_range;" for word in in_range)
    )
    return _meeting(f"Access *access = &(Access){{warp, warp->meeting}}; {_copied(value)}{each_lane(code)}")


@defines("vote")
def _vote(form: Form) -> Effect:
    form.type(("pred", "b32"))
    result, is_synchronised = _VOTES[form.need(*_VOTES)], bool(form.take("sync"))
    target, predicate, *members = (each.word for each in form.operands(2 + is_synchronised))
    code = "u32 all = 0; " + each_lane(f"all |= ({predicate} & 1) << lane;")
    code += each_lane(f"u32 voters = {' & '.join(['lanes', *members])}, votes = all & voters; {target} = {result};")
    return _meeting(code) if is_synchronised else Effect(code)


@defines("match")
def _match(form: Form) -> Effect:
    form.need("sync")
    type, wants_all = form.type(("b32", "b64")), form.need("any", "all") == "all"
    target, value, members = form.operands(3)
    result, *all_alike = target.words(1, 1 + wants_all)
    code = (
        f"u32 group = lanes & {members.word}, alike = 0;\n"
        f"FOR_LANES(other, group) alike |= (u32)(({type.c})given[other] == ({type.c})given[lane]) << other;\n"
        f"{result} = {'alike == group ? group : 0' if wants_all else 'alike'};"
        + "".join(f" {word} = alike == group;" for word in all_alike)
    )
    return _meeting(_copied(value) + each_lane(code))


@defines("redux")
def _reduce(form: Form) -> Effect:
    form.need("sync")
    type, step = form.type(("u32", "s32", "b32")), _REDUCTIONS[form.need(*_REDUCTIONS)]
    target, value, members = form.operands(3)
    code = (
        f"{type.c} a = given[lane];\n"
        f"FOR_LANES(other, lanes & {members.word} & ~(1u << lane)) {{ {type.c} b = given[other]; a = {step}; }}\n"
        f"{target.word} = (u32)a;"
    )
    return _meeting(_copied(value) + each_lane(code))


@defines("elect")
def _elect(form: Form) -> Effect:
    form.need("sync")
    target, members = form.operands(2)
    leader, is_leader = target.words(2)
    return _meeting(
        each_lane(f"u32 first = __builtin_ctz(lanes & {members.word}); {leader} = first; {is_leader} = lane == first;")
    )
