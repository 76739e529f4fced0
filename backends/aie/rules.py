"""Holds a lowered design against the hardware: what each tile has, and what it can reach."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from stridefuzz.backends.aie.descriptor_rules import host_problem, static_problem, stray_problem
from stridefuzz.backends.aie.design import AieBuffer, Descriptor, Design, Flow, Lock, Task
from stridefuzz.backends.aie.hardware import (
    CONTROL_PORT,
    MEMORY,
    MOST_LOCK_VALUE,
    MOST_RUNS,
    QUEUE_DEPTH,
    SHIM,
    WORD,
    Channel,
    Tile,
    TileKind,
)
from stridefuzz.backends.aie.problems import Problem, RulesBroken
from stridefuzz.backends.aie.steps import Await, Configure, SetLock, Start
from stridefuzz.oracles.case.exchange import Kind

_descriptor_ids = cache(TileKind.descriptor_ids)


def check(design: Design) -> None:
    """Raises `RulesBroken` with one problem for each line at fault."""
    problems: dict[int, Problem] = {}
    for rule in (_flows, _static_tasks, _host_steps, _locks, _memories, _fixed_buffers, _cores):
        for problem in rule(design):
            problems.setdefault(problem.line, problem)
    if problems:
        raise RulesBroken(*(problems[line] for line in sorted(problems)))


def check_pushes(design: Design) -> None:
    """For the tasks that were read from registers, whose fields cannot be too wide."""
    for step in design.sequence or ():
        if isinstance(step, Start):
            channel = design.channel(step.task.channel, step.line)
            for problem in _task(design, step.task, channel, step.task.descriptors):
                raise RulesBroken(problem)


def check_bounds(design: Design) -> None:
    """For the descriptors that are written out in a design which keeps the rules, but has no sequence to run."""
    for task in design.tasks:
        channel = design.channel(task.channel, task.line)
        for descriptor in task.descriptors:
            if problem := stray_problem(descriptor, design.device.rows[channel.tile.row], channel.direction):
                raise RulesBroken(problem)


def _refuse(text: str, line: int) -> Problem:
    return Problem(Kind.REFUSED, text, line)


def _too_few_channels(design: Design, channel: Channel, line: int) -> Problem:
    kind = design.device.rows[channel.tile.row]
    return _refuse(f"{channel} does not exist: a {kind.name} has {kind.channels} channels in each direction", line)


def require_channel(design: Design, channel: Channel, line: int) -> Channel:
    if not 0 <= channel.number < design.device.rows[channel.tile.row].channels:
        raise RulesBroken(_too_few_channels(design, channel, line))
    return channel


def _flows(design: Design) -> Iterator[Problem]:
    rows = design.device.rows
    firsts: dict[Channel, Flow] = {}
    for flow in design.flows:
        for channel in (flow.source, flow.target):
            if not 0 <= channel.number < rows[channel.tile.row].channels and channel.number != CONTROL_PORT:
                yield _too_few_channels(design, channel, flow.line)
        if (first := firsts.setdefault(flow.target, flow)) is flow:
            continue
        if None in (first.packet, flow.packet) and (first.source, first.packet) != (flow.source, flow.packet):
            yield _refuse(f"{flow.target} is fed by both {first.source} and {flow.source}", flow.line)


def _static_tasks(design: Design) -> Iterator[Problem]:
    banks: dict[tuple[Tile, int], set[Descriptor]] = defaultdict(set)
    queued: dict[Channel, int] = defaultdict(int)
    for task in design.tasks:
        channel = design.channel(task.channel, task.line)
        tile, direction, number = channel
        kind = design.device.rows[tile.row]
        descriptors = task.descriptors[: task.period or None]
        yield from _task(design, task, channel, descriptors)
        for descriptor in descriptors:
            if problem := static_problem(descriptor, kind, direction):
                yield problem
        ids = _descriptor_ids(kind, number)
        bank = banks[tile, ids.start]
        bank.update(task.descriptors)
        if len(bank) > len(ids):
            whose = f"the {('even', 'odd')[number % 2]} channels of {tile} need more than their"
            text = whose if kind is MEMORY else f"{tile} needs more than its"
            yield _refuse(f"{text} {len(ids)} descriptors", task.line)
        queued[channel] += 1
        if queued[channel] > QUEUE_DEPTH + 1:
            yield _refuse(f"{channel} is given more tasks than fit its queue of {QUEUE_DEPTH}", task.line)


def _host_steps(design: Design) -> Iterator[Problem]:
    for step in design.sequence or ():
        if isinstance(step, Configure):
            channel = design.channel(step.task.channel, step.task.line)
            kind = design.device.rows[channel.tile.row]
            yield from _task(design, step.task, channel, step.task.descriptors)
            for descriptor in step.task.descriptors:
                if problem := host_problem(descriptor, step.task, kind, channel.direction, design.era):
                    yield problem
        elif isinstance(step, Await):
            design.channel(step.channel, step.line)
        elif isinstance(step, SetLock) and not 0 <= step.value <= MOST_LOCK_VALUE:
            yield _refuse(f"a lock holds 0 to {MOST_LOCK_VALUE}, not {step.value}", step.line)


def _task(design: Design, task: Task, channel: Channel, descriptors: list[Descriptor]) -> Iterator[Problem]:
    """`descriptors` stand for all of the task's."""
    device, tile = design.device, channel.tile
    kind = device.rows[tile.row]
    if not 0 <= channel.number < kind.channels:
        yield _too_few_channels(design, channel, task.line)
    if not 1 <= task.runs <= MOST_RUNS:
        yield _refuse(f"a task runs 1 to {MOST_RUNS} times, not {task.runs}", task.line)
    if task.fill and not (device.has_pad_value and kind is MEMORY and channel.direction == "MM2S"):
        yield _refuse(f"{channel} has no pad value: only the MM2S channels of npu2's memory tiles do", task.line)
    for descriptor in descriptors:
        buffer, line = descriptor.buffer, descriptor.line
        if buffer.tile != tile and not (device.channel_reaches(channel, buffer.tile) if buffer.tile else kind is SHIM):
            yield _refuse(f"{channel} cannot reach {buffer.name}, which lies in {buffer.tile or 'the host'}", line)
        for use in (descriptor.acquire, descriptor.release):
            if use is None:
                continue
            if use.lock.tile != tile and not device.channel_reaches(channel, use.lock.tile):
                yield _refuse(f"{channel} cannot reach the lock {use.lock.name} of {use.lock.tile}", line)
            if not 0 <= use.value <= MOST_LOCK_VALUE:
                yield _refuse(f"a lock holds 0 to {MOST_LOCK_VALUE}, not {use.value}", line)
        if descriptor.id is not None and descriptor.id not in (ids := kind.descriptor_ids(channel.number)):
            yield _refuse(f"{channel} has descriptors {ids[0]} to {ids[-1]}, not {descriptor.id}", line)
        if descriptor.burst and (kind is not SHIM or descriptor.burst not in device.bursts):
            yield _refuse(f"a {kind.name} of {device.name} has no burst of {descriptor.burst} bytes", line)


def _locks(design: Design) -> Iterator[Problem]:
    by_tile: dict[Tile, list[Lock]] = defaultdict(list)
    for lock in design.locks:
        by_tile[lock.tile].append(lock)
    for tile, locks in by_tile.items():
        most, owners = design.device.rows[tile.row].locks, dict[int, Lock]()
        for number, lock in enumerate(locks):
            if number >= most or not 0 <= (lock.id or 0) < most:
                yield _refuse(f"{tile} has only {most} locks, and {lock.name} is beyond them", lock.line)
            if not 0 <= lock.initial <= MOST_LOCK_VALUE:
                text = f"a lock holds 0 to {MOST_LOCK_VALUE}, but {lock.name} starts at {lock.initial}"
                yield _refuse(text, lock.line)
            if lock.id is not None and (owner := owners.setdefault(lock.id, lock)) is not lock:
                yield _refuse(f"{lock.name} and {owner.name} are both lock {lock.id} of {tile}", lock.line)


def _memories(design: Design) -> Iterator[Problem]:
    used = Counter({core.tile: core.stack for core in design.cores})
    for buffer in design.buffers:
        if tile := buffer.tile:
            size, most = buffer.type.nbytes, design.device.rows[tile.row].memory
            total = used[tile] = used.get(tile, 0) + size
            if total > most:
                yield _refuse(f"with {buffer.name}, {tile} needs {total} bytes of memory and has {most}", buffer.line)
            elif buffer.address is not None and (buffer.address % WORD or not 0 <= buffer.address <= most - size):
                text = f"{buffer.name} must lie at a multiple of {WORD} within {most} bytes, not at {buffer.address}"
                yield _refuse(text, buffer.line)


def _fixed_buffers(design: Design) -> Iterator[Problem]:
    """Those that are given an address or a bank."""
    by_tile: dict[Tile, list[AieBuffer]] = defaultdict(list)
    for buffer in design.buffers:
        if (buffer.address is not None or buffer.bank is not None) and buffer.tile:
            by_tile[buffer.tile].append(buffer)
    for tile, buffers in by_tile.items():
        yield from _banks(design, tile, buffers)
        spans = [(0, core.stack, "the stack", 0) for core in design.cores if core.tile == tile]
        for buffer in buffers:
            if buffer.address is not None and buffer.type.nbytes:
                spans.append((buffer.address, buffer.address + buffer.type.nbytes, buffer.name, buffer.line))
        spans.sort(key=lambda span: (span[0], span[3]))
        for (start, stop, name, _), (next_start, _, next_name, line) in pairwise(spans):
            if next_start < stop:
                yield _refuse(f"{next_name}, at {next_start}, overlaps {name}, at {start} to {stop} of {tile}", line)


def _banks(design: Design, tile: Tile, buffers: list[AieBuffer]) -> Iterator[Problem]:
    kind = design.device.rows[tile.row]
    size, used = max(kind.memory // kind.banks, 1), Counter[int]()
    for buffer in buffers:
        if buffer.address is not None:
            used[buffer.address // size] += min(buffer.type.nbytes, size - buffer.address % size)
    for buffer in buffers:
        if (bank := buffer.bank) is None:
            continue
        if not 0 <= bank < kind.banks:
            yield _refuse(f"a {kind.name} has the banks 0 to {kind.banks - 1}, not {bank}", buffer.line)
        elif buffer.address is None:
            used[bank] += buffer.type.nbytes
            if used[bank] > size:
                yield _refuse(f"with {buffer.name}, bank {bank} needs {used[bank]} bytes and has {size}", buffer.line)
        elif buffer.address // size != bank:
            yield _refuse(f"the address of {buffer.name} is in bank {buffer.address // size}, not {bank}", buffer.line)


def _cores(design: Design) -> Iterator[Problem]:
    for core in design.cores:
        for used, line in core.uses:
            if used.tile is None or not design.device.core_reaches(core.tile, used.tile):
                yield _refuse(f"the core of {core.tile} cannot reach {used.name} in {used.tile or 'the host'}", line)
        for (fifo, role), demand in core.demands.items():
            port = design.ports.get((core.tile, fifo, role))
            if port is None:
                yield _refuse(f"the core of {core.tile} is not at a {role} end of @{fifo}", demand.line)
            elif demand.objects > len(port.buffers):
                text = (
                    f"the core acquires {demand.objects} objects of @{fifo}, whose depth there is {len(port.buffers)}"
                )
                yield _refuse(text, demand.line)
