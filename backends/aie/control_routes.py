"""The ways by which control packets reach tiles."""

from msgspec.structs import replace

from stridefuzz.backends.aie.design import AieBuffer, Descriptor, Design, Flow
from stridefuzz.backends.aie.hardware import CONTROL_PORT, SHIM, Channel, Tile
from stridefuzz.backends.aie.layout import fix_addresses
from stridefuzz.backends.aie.steps import Start

# The packet id of each row's control port in the overlay that mlir-aie can add to a column.
_OVERLAY_IDS = (15, 26, 27, 29, 30, 31)


def route_control_packets(design: Design) -> Design:
    """Adds the overlay's route for each packet of the host that has one of its ids and no flow."""
    packets = _sent_packets(design)
    if not packets and {flow.packet for flow in design.flows} <= {None}:
        return design
    routed = {(flow.source, flow.packet) for flow in design.flows}
    for channel, descriptor in packets:
        is_overlaid = descriptor.packet in _OVERLAY_IDS and len(design.device.rows) == len(_OVERLAY_IDS)
        if is_overlaid and (channel, descriptor.packet) not in routed:
            routed.add((channel, descriptor.packet))
            port = Channel(Tile(channel.tile.column, _OVERLAY_IDS.index(descriptor.packet)), "S2MM", CONTROL_PORT)
            design = replace(design, flows=[*design.flows, Flow(channel, port, descriptor.line, descriptor.packet)])
            design.note("packets without a flow take the routes that --generate-ctrl-pkt-overlay adds", 0)
    for flow in design.flows:
        if flow.target.number == CONTROL_PORT:
            fix_addresses(design, flow.target.tile)
    return design


def control_arguments(design: Design) -> set[AieBuffer]:
    """The arguments that hold control packets."""
    routes = {(flow.source, flow.packet) for flow in design.flows if flow.target.number == CONTROL_PORT}
    return {
        descriptor.buffer for channel, descriptor in _sent_packets(design) if (channel, descriptor.packet) in routes
    }


def _sent_packets(design: Design) -> list[tuple[Channel, Descriptor]]:
    tasks = [step.task for step in design.sequence or () if isinstance(step, Start)]
    packets = [(task, each) for task in tasks for each in task.descriptors if each.packet is not None]
    sent = [(design.channel(task.channel, task.line), descriptor) for task, descriptor in packets]
    return [(at, each) for at, each in sent if at.direction == "MM2S" and design.device.rows[at.tile.row] is SHIM]
