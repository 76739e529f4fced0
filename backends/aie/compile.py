"""From a design as written to one that can run."""

from collections import defaultdict
from itertools import count

from msgspec.structs import replace

from stridefuzz.backends.aie import rules
from stridefuzz.backends.aie.control_routes import route_control_packets
from stridefuzz.backends.aie.design import Design, Task
from stridefuzz.backends.aie.hardware import Tile
from stridefuzz.backends.aie.layout import fix_addresses
from stridefuzz.backends.aie.lowering import lower
from stridefuzz.backends.aie.problems import RulesBroken, Unreadable, broken
from stridefuzz.backends.aie.steps import Configure, Free, PatchAddress, Start, WriteRegister
from stridefuzz.oracles.case.buffer import MAX_BYTES


def compile_design(design: Design) -> Design:
    """Lowers a design and holds it against the rules. Raises `RulesBroken`."""
    first, *later = map(_compile_phase, design.phases)
    if later:
        first = replace(first, later=later)
        for phase in first.phases:
            for tile in {buffer.tile for buffer in phase.buffers if buffer.tile}:
                fix_addresses(phase, tile)
    return first


def _compile_phase(written: Design) -> Design:
    design = written
    try:
        design = lower(design)
        _number_descriptors(design)
        rules.check(design)
        if design.traced or any(isinstance(step, WriteRegister | PatchAddress) for step in design.sequence or ()):
            # Most designs never need this, and loading it shows in the time of a small one.
            from stridefuzz.backends.aie.registers.translation import translate

            design = translate(design)
            rules.check_pushes(design)
        design = route_control_packets(design)
        _require_bounded(design)
        if design.sequence is None:
            rules.check_bounds(written)
    except Unreadable as error:
        raise error.at(design.source) from None
    except RulesBroken as error:
        # A fault in a descriptor names its buffer, and is one wherever the tile lies.
        if design.has_open_places and not any(problem.buffer for problem in error.problems):
            first = error.problems[0]
            text = f"as placed here, {first.text}; place the tiles, or run aie-opt --aie-place-tiles first"
            raise Unreadable(text, first.line).at(design.source) from None
        raise
    return design


def _number_descriptors(design: Design) -> None:
    """Gives each descriptor of the host's tasks the lowest id that no live task holds, as mlir-aie does."""
    live: dict[Tile, dict[int, Task]] = defaultdict(dict)
    awaited: set[Task] = set()
    for step in design.sequence or ():
        if not isinstance(step, Configure | Free) or step.task.is_memcpy:
            continue
        task = step.task
        channel = design.channel(task.channel, task.line)
        held, kind = live[channel.tile], design.device.rows[channel.tile.row]
        if isinstance(step, Free):
            if step.follows_wait:
                awaited.add(task)
            elif task not in awaited and task not in held.values():
                raise broken("the task is freed twice", step.line)
            live[channel.tile] = {number: holder for number, holder in held.items() if holder is not task}
            continue
        first = kind.descriptor_ids(channel.number).start
        for descriptor in task.descriptors:
            if descriptor.id is None:
                descriptor.id = next(number for number in count(first) if number not in held)
                if descriptor.id >= kind.descriptors:
                    text = (
                        f"all {kind.descriptors} descriptors of {channel.tile} are in use; await or free a task first"
                    )
                    raise broken(text, descriptor.line)
            elif held.get(descriptor.id, task) is not task:
                text = f"descriptor {descriptor.id} of {channel.tile} is in use by line {held[descriptor.id].line}"
                raise broken(f"{text}; await or free that task first", descriptor.line)
            held[descriptor.id] = task


def _require_bounded(design: Design) -> None:
    """The simulator holds all of a descriptor's data at once."""
    tasks = [step.task for step in design.sequence or () if isinstance(step, Start)]
    for task in tasks + (design.tasks if None in [buffer.tile for buffer in design.buffers] else []):
        for descriptor in task.descriptors:
            if descriptor.length * descriptor.width > MAX_BYTES:
                text = f"the descriptor moves more than the limit of {MAX_BYTES >> 20} MiB"
                raise Unreadable(text, descriptor.line)
