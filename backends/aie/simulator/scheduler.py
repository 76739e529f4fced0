"""The agents of a run, and the order in which they step."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import cycle, islice

from stridefuzz.backends.aie.design import Flow
from stridefuzz.backends.aie.hardware import CONTROL_PORT, Channel
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.channels import ChannelAgent
from stridefuzz.backends.aie.simulator.cores import CoreAgent, Kernel
from stridefuzz.backends.aie.simulator.signals import Agent, Stream

# Prime, so that the dice do not fall into step with a design's own period.
_DICE = 31


@lru_cache(maxsize=256)
def _throws(order: int) -> list[int]:
    """Below 2^30, where Python's division is fastest."""
    return [hash((order, turn)) >> 8 & 0xFFFFFF for turn in range(_DICE)] if order else [0]


class _Channels(dict[Channel, ChannelAgent]):
    """Makes a channel's agent when it is first asked for."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __missing__(self, channel: Channel) -> ChannelAgent:
        if channel.number == CONTROL_PORT:
            from stridefuzz.backends.aie.simulator.control_port import ControlPort

            port = self[channel._replace(direction="S2MM")] = ControlPort(
                channel._replace(direction="MM2S"), self.array
            )
            self[port.channel] = port
            return port
        agent = self[channel] = ChannelAgent(channel, self.array)
        return agent


class Scheduler:
    def __init__(self, array: Array, order: int, kernels: Mapping[str, Kernel]) -> None:
        """`order` 0 steps agents in turn; any other number shuffles them in a way of its own."""
        self.array, design, ready = array, array.design, array.ready
        self._dice = cycle(_throws(order))
        self.channels = _Channels(array)
        packets = [flow for flow in design.flows if flow.packet is not None]
        if packets:
            self._connect_packets(packets)
        for flow in design.flows:
            if flow.packet is None:
                outlets, receiver = self.channels[flow.source].outlets, self.channels[flow.target]
                if None not in outlets:
                    outlets[None] = Stream(flow.source, ready)
                receiver.inlet = receiver.inlet or outlets[None].connect(flow.target)
        for task in design.tasks:
            self.channels[design.channel(task.channel, task.line)].push(task)
        # On the hardware every channel has asked for its first lock before any has moved a word.
        starting = ready[:]
        ready.clear()
        for agent in starting:
            next(agent.steps).append(agent)
        self.cores = [CoreAgent(core, array, kernels) for core in design.cores]
        ready += self.cores

    def _connect_packets(self, flows: list[Flow]) -> None:
        """All packets for the same receivers share a stream."""
        routes: dict[tuple[Channel, int | None], dict[Channel, Flow]] = defaultdict(dict)
        for flow in flows:
            routes[flow.source, flow.packet][flow.target] = flow
        streams: dict[frozenset[Channel], Stream] = {}
        for (source, packet), targets in routes.items():
            line = next(iter(targets.values())).line
            if stream := streams.get(frozenset(targets)):
                if source != stream.source:
                    stream.senders = [*(stream.senders or [stream.source]), source]  # type: ignore[list-item]
                    self.array.design.note("merged packets arrive in the order that --seed or the case draws", line)
            else:
                stream = streams[frozenset(targets)] = Stream(source, self.array.ready)
                for target in targets:
                    if self.channels[target].inlet:
                        raise Unreadable(
                            f"merging packets with different receivers into {target} is not modelled", line
                        )
                    self.channels[target].inlet = stream.connect(target)
            self.channels[source].outlets[packet] = stream

    def step(self, steps: int) -> bool:
        """Gives at most `steps` turns. True if no agent can move any more."""
        ready = self.array.ready
        ended: list[Agent] = []
        for throw in islice(self._dice, steps if ready else 0):
            agent = ready.pop(throw % len(ready))
            next(agent.steps, ended).append(agent)
            if not ready:
                break
        return not ready

    def dismantle(self) -> None:
        """Cuts the cycles among the agents, so that they are freed at once."""
        for agent in dict.fromkeys(self.channels.values()):
            agent.dismantle()
        for core in self.cores:
            del core.steps
        self.array.__dict__.clear()
