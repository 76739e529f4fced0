"""Puts into words who waits for what."""

from collections.abc import Iterator

from stridefuzz.backends.aie.design import Lock
from stridefuzz.backends.aie.hardware import CONTROL_PORT, SHIM, WORD, Channel
from stridefuzz.backends.aie.problems import Problem
from stridefuzz.backends.aie.simulator.channels import ChannelAgent, issues_token
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.scheduler import Scheduler
from stridefuzz.backends.aie.simulator.signals import Stream
from stridefuzz.oracles.case.exchange import Kind

Waiter = ChannelAgent | CoreAgent


def deadlock(scheduler: Scheduler, awaited: ChannelAgent, line: int) -> Problem:
    """The host waits in vain for a token from `awaited`. Follows the waits from there, to their end or their cycle."""
    text = f"deadlock: the host waits for {awaited}"
    tasks = [task for task in (awaited.task, *awaited.queue) if task]
    if not any(issues_token(task, awaited.channel) for task in tasks):
        return Problem(Kind.HANG, f"{text}, where no transfer is left that issues a token", line)
    lines = [f"{text}, whose transfer ends short: {_progress(awaited)}" if awaited.stream else text]
    involved: list[Waiter] = [awaited]
    for agent in involved:
        state, at = _state(scheduler, agent)
        lines.append(f"{agent} {state}" + (f" (line {at})" if at else ""))
        involved += [other for other in blockers(scheduler, agent) if other not in involved]
    return Problem(Kind.HANG, "\n  ".join(lines), line)


def short_transfers(scheduler: Scheduler) -> Iterator[Problem]:
    """Once the sequence has ended and nothing can move: the transfers from and to the host that did not finish."""
    rows = scheduler.array.design.device.rows
    for agent in scheduler.channels.values():
        task, descriptor = agent.task, agent.descriptor
        if not (task and descriptor) or (task.loop_to is not None and agent.wanted):
            continue
        source = agent.inlet.stream.source if agent.inlet else None
        is_hosts = task.loop_to is None and descriptor.buffer in scheduler.array.design.arguments
        if is_hosts and agent.inlet and not agent.moved and (source is None or source.number == CONTROL_PORT):
            # mlir-aie's hardware tests keep such a transfer ready, for replies that no packet asks for.
            scheduler.array.design.note(f"{agent} receives nothing, and nothing waits for it", descriptor.line)
            continue
        if is_hosts or (source and rows[source.tile.row] is SHIM and agent.moved):
            text = f"the transfer on {agent} ends short: {_progress(agent)}"
            yield Problem(Kind.UNWRITTEN, text, descriptor.line, descriptor.buffer.name)


def _progress(agent: ChannelAgent) -> str:
    descriptor, task = agent.descriptor, agent.task
    assert descriptor and task
    words = descriptor.length * descriptor.width // WORD
    verb = "has sent {} of {} words of" if agent.channel.direction == "MM2S" else "has received {} of {} words for"
    text = f"it {verb.format(agent.moved // WORD, words)} {descriptor.buffer.name}"
    if task.loop_to is None and task.runs > 1:
        text += f", in run {(agent.begun - 1) // len(task.descriptors) + 1} of {task.runs}"
    return text


def blockers(scheduler: Scheduler, agent: Waiter) -> list[Waiter]:
    """Who could let an agent go on."""
    if use := agent.wanted:
        return [other for other in _releasers(scheduler, use.lock) if other is not agent]
    if isinstance(agent, CoreAgent):
        cascades = scheduler.array.design.cascades if _waits_for_cascade(agent) else {}
        return [core for core in scheduler.cores if cascades.get(core.tile) == agent.tile]
    return [scheduler.channels[peer] for peer in _peers(agent)]


def _waits_for_cascade(core: CoreAgent) -> bool:
    return core.tile in core.array.cascades and core in core.array.cascades[core.tile].waiters


def _lacks_data(agent: ChannelAgent, stream: Stream) -> bool:
    return bool(agent.inlet and agent.inlet.stream is stream and stream.frontier == stream.offered)


def _peers(agent: ChannelAgent) -> list[Channel]:
    stream = agent.stream
    if not (stream and stream.source and stream.inlets):
        return []
    if agent in stream.queue or _lacks_data(agent, stream):
        return [stream.source] if stream.is_taken or not stream.senders else stream.senders
    return [inlet.target for inlet in stream.inlets if stream.asked[inlet.number] == min(stream.asked)]


def _state(scheduler: Scheduler, agent: Waiter) -> tuple[str, int]:
    """What an agent is doing, and on which line."""
    if use := agent.wanted:
        needs, value = "exactly" if use.exact else "at least", scheduler.array.locks[use.lock].value
        text = f"waits for the lock {use.lock.name}, which is {value} and must be {needs} {use.value}"
        return text + ("" if blockers(scheduler, agent) else "; nothing else releases it"), agent.line
    if isinstance(agent, CoreAgent):
        if _waits_for_cascade(agent):
            return "waits for data on its cascade", agent.line
        return ("loops for ever without using a lock", agent.line) if agent.is_spinning else ("has ended", 0)
    stream = agent.stream
    if not stream:
        return "has no transfer left" if agent.begun else "was never given a transfer", 0
    if not (peers := " and ".join(map(str, _peers(agent)))):
        text = "a stream that no flow connects"
    elif agent in stream.queue:
        text = f"{peers} to end its packet"
    else:
        text = f"data from {peers}" if _lacks_data(agent, stream) else f"{peers} to take more"
    if agent.descriptor is None:
        return f"waits for {text}", 0
    return f"waits for {text}; {_progress(agent)}", agent.descriptor.line


def _releasers(scheduler: Scheduler, lock: Lock) -> Iterator[Waiter]:
    for agent in scheduler.channels.values():
        # Only the tile itself and its neighbours in the row can reach a lock.
        if agent.channel.tile.row == lock.tile.row and abs(agent.channel.tile.column - lock.tile.column) <= 1:
            tasks = [task for task in (agent.latest, *agent.queue) if task]
            if any(each.release and each.release.lock is lock for task in tasks for each in task.descriptors):
                yield agent
    for core, described in zip(scheduler.cores, scheduler.array.design.cores, strict=True):
        if lock in [cursor.port.give for cursor in core.cursors.values()] + [used for used, _ in described.uses]:
            yield core
