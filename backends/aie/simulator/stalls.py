"""Puts into words who waits for what."""

from collections.abc import Iterator

from stridefuzz.backends.aie.design import Problem
from stridefuzz.backends.aie.hardware import SHIM, WORD
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.channels import ChannelAgent, issues_token
from stridefuzz.backends.aie.simulator.signals import Agent
from stridefuzz.oracles.case.exchange import Kind


def deadlock(array: Array, awaited: ChannelAgent, line: int) -> Problem:
    """The host waits in vain for a token from `awaited`."""
    text = f"deadlock: the host waits for {awaited}"
    tasks = [task for task in (awaited.task, *awaited.queue) if task]
    if not any(issues_token(task, awaited.channel) for task in tasks):
        text += ", where no transfer is left that issues a token"
    elif awaited.stream:
        text += f", whose transfer ends short: {_progress(awaited)}"
    waits = [_wait(array, agent) for agent in (*array.channels.values(), *array.cores)]
    return Problem(Kind.HANG, "\n  ".join([text, *filter(None, waits)]), line)


def short_transfers(array: Array) -> Iterator[Problem]:
    """Once the sequence has ended and nothing can move: the transfers from and to the host that did not finish."""
    rows = array.design.device.rows
    for agent in array.channels.values():
        task, descriptor = agent.task, agent.descriptor
        if not (task and descriptor):
            continue
        source = agent.inlet.stream.source if agent.inlet else None
        is_hosts = task.loop_to is None and descriptor.buffer in array.design.arguments
        if is_hosts or (agent.moved and source and rows[source.tile.row] is SHIM):
            text = f"the transfer on {agent} ends short: {_progress(agent)}"
            yield Problem(Kind.UNWRITTEN, text, descriptor.line, descriptor.buffer.name)


def _progress(agent: ChannelAgent) -> str:
    descriptor, task = agent.descriptor, agent.task
    assert descriptor and task
    words = descriptor.length * descriptor.buffer.type.dtype.bits // 8 // WORD
    verb = "has sent {} of {} words of" if agent.channel.direction == "MM2S" else "has received {} of {} words for"
    text = f"it {verb.format(agent.moved // WORD, words)} {descriptor.buffer.name}"
    if task.loop_to is None and task.runs > 1:
        text += f", in run {(agent.begun - 1) // len(task.descriptors) + 1} of {task.runs}"
    return text


def _wait(array: Array, agent: Agent) -> str:
    line = agent.line
    if use := agent.wanted:
        needs = "exactly" if use.exact else "at least"
        value = array.locks[use.lock].value
        text = f"waits for the lock {use.lock.name}, which is {value} and must be {needs} {use.value}"
    elif not isinstance(agent, ChannelAgent):
        text = "loops for ever without using a lock" if getattr(agent, "is_spinning", False) else "has ended"
        line = line if "loops" in text else 0
    elif agent.stream and agent.descriptor:
        stream, line = agent.stream, agent.descriptor.line
        slowest = min(stream.asked, default=0)
        stalled = " and ".join(str(inlet.target) for inlet in stream.inlets if stream.asked[inlet.number] == slowest)
        if not stream.source or not stream.inlets:
            peer = "a stream that no flow connects"
        elif agent.inlet and stream.frontier == stream.offered:
            peer = f"data from {stream.source}"
        else:
            peer = f"{stalled} to take more"
        text = f"waits for {peer}; {_progress(agent)}"
    else:
        return ""
    return f"{agent} {text}" + (f" (line {line})" if line else "")
