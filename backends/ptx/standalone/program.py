"""Writes a recording as the folder that builds and runs it."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends.base import Files
from stridefuzz.backends.memory.layout import block_of, link_targets
from stridefuzz.backends.ptx.library import ARITHMETIC, core_source, headers
from stridefuzz.backends.ptx.standalone.kernels import kernels_source
from stridefuzz.backends.ptx.standalone.recording import Launch, Memory, recording
from stridefuzz.backends.reproducer.c import Arrays, c_program, pointing, string
from stridefuzz.backends.reproducer.short import shell_script
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.exchange import Expectation, Incident, Kind, Outcome
from stridefuzz.oracles.case.holes import pieces
from stridefuzz.oracles.case.model import Case

_HEADING = """\
Makes the launches of one call again, with no GPU. Build and run: sh run.sh
kernels.c is the PTX that the compiler wrote, as a table of instructions. engine.c runs that, and checks each access.
What the host wrote between the launches is data here."""
_RUN = f"""\
out=$(mktemp -d) && trap 'rm -rf "$out"' EXIT || exit 2
cc -O1 -w repro.c kernels.c engine.c {" ".join(ARITHMETIC)} -o "$out/repro" || exit 2
"$out/repro" || exit"""
_LAUNCH = """\
failed |= replay_launch(&(Replay){{
    &kernel{kernel}, lines{kernel}, {{{{{0}, {1}, {2}}}, {{{3}, {4}, {5}}}, {6}}}, {launch.most_shared}, {parameters},
    .seed = {launch.seed:#x}, .options = {launch.options}, .order_matters = {order_matters:d},
    .buffer_count = {pieces}, .area_count = {count}, .origins = origins, .areas = (Area[]){{
{areas}    }},
}});"""


def recorded(case: Case, expectation: Expectation, run: Callable[[], Outcome]) -> Files:
    """`run` runs the case on the engine. There are no files if it launches nothing, or too much."""
    with recording() as launches:
        outcome = run()
    if not launches:
        return {}
    writer = _Writer(case, expectation, launches, outcome)
    declarations = "".join(
        f"\nextern Kernel kernel{number};\nextern const char *const lines{number}[];"
        for number in range(len(writer.kernels))
    )
    program = c_program(*writer.with_results(), _HEADING, f'#include "engine.h"\n{declarations}', writer.calling)
    header, launch = (Path(__file__).with_name(name).read_text() for name in ("launch.h", "launch.c"))
    return {
        **program,
        "kernels.c": kernels_source(writer.kernels),
        "engine.h": f"{headers()}\n{header}",
        "engine.c": f'#include "engine.h"\n\n{core_source()}\n{launch}',
        "run.sh": shell_script(_RUN, "a C compiler", "command -v cc"),
    }


class _Writer:
    def __init__(self, case: Case, expectation: Expectation, launches: Sequence[Launch], outcome: Outcome) -> None:
        self._case, self._expectation, self._launches, self._outcome = case, expectation, launches, outcome
        self.kernels = list(dict.fromkeys(launch.kernel for launch in launches))
        #: For each piece: its buffer, and its offset in what is stored of that.
        self._pieces = [
            (buffer.name, max(stored - block.start, 0))
            for buffer, placement in case.placed()
            for block in [block_of(buffer, buffer.nbytes, placement)]
            for stored, _, _ in pieces(buffer.holes, block.size)
        ]
        #: By address and size: the expression for some memory, and what that holds by now.
        self._places: dict[tuple[int, int], str] = {}
        self._held: dict[tuple[int, int], bytes] = {}
        self._arrays: dict[bytes, str] = {}
        self._left = {region.name: region.after[region.start :] for region in outcome.regions}
        #: A function of torch tensors may return what a kernel has written.
        self._results = {
            name: memory
            for memory in launches[-1].after[len(self._pieces) :]
            for name in self._left.keys() & expectation.images.keys() - {buffer.name for buffer in case.buffers}
            if memory.content == self._left[name]
        }

    def with_results(self) -> tuple[Case, Expectation]:
        """Those become buffers, and only the launches are left of the call."""
        case, expectation = self._case, self._expectation
        images = {_identifier(name): expectation.images[name] for name in sorted(self._results)}
        buffers = [
            Buffer(name, image.dtype.name, len(image.expected) * 8 // image.dtype.bits, "output")
            for name, image in images.items()
        ]
        placements = tuple(placement for _, placement in case.placed()) + (0,) * len(buffers)
        blank = {buffer.name: bytes(buffer.nbytes) for buffer in buffers}
        return (
            replace(case, buffers=(*case.buffers, *buffers), placements=placements, earlier=()),
            replace(
                expectation, initial=expectation.initial | blank, images=expectation.images | images, returned=None
            ),
        )

    def calling(self, case: Case, expectation: Expectation, arrays: Arrays) -> str:
        return "\n".join(self._statements(arrays))

    def _statements(self, arrays: Arrays) -> Iterator[str]:
        first = list(zip(self._pieces, self._launches[0].before, strict=False))
        origins = {name: memory.start for (name, _), memory in reversed(first)}
        yield from (f"const u64 {name}_address = {start:#x};" for name, start in reversed(origins.items()))
        yield f"const u64 origins[] = {{{', '.join(f'{name}_address' for name, _ in self._pieces)}}};"
        yield from pointing(self._case, "(u8 *){}_address")
        for (name, offset), memory in first:
            self._places[_key(memory)] = f"{name}_buffer.memory + {name}_buffer.start + {offset}"
            self._held[_key(memory)] = self._expectation.initial[name][offset : offset + memory.size]
        for launch in self._launches:
            yield from self._launch(launch, arrays)
        if self._outcome.is_unfinished or not self._left:
            yield "/* The call ended before its outputs were finished. */\nreturn;"
            return
        for (name, offset), memory in first:
            if not link_targets(self._case, name):
                yield from self._written(memory, self._left[name][offset : offset + memory.size], arrays)
        for name, memory in sorted(self._results.items()):
            yield f"memcpy({_identifier(name)}_at, {self._places[_key(memory)]}, {memory.size});"

    def _launch(self, launch: Launch, arrays: Arrays) -> Iterator[str]:
        yield ""
        areas = []
        for at, memory in enumerate(launch.before):
            key, is_piece = _key(memory), at < len(self._pieces)
            if memory.content is not None:
                if key not in self._places:
                    self._places[key], self._held[key] = f"allocation{len(self._places)}", bytes(memory.size)
                    yield f"u8 *{self._places[key]} = calloc(1, {memory.size});"
                yield from self._written(memory, memory.content, arrays)
            if memory.mask:
                yield from self._defined(memory.mask, "mask", arrays)
            there = f"{memory.low:#x}, {memory.high:#x}" if is_piece else "0, 0"
            name = string(self._pieces[at][0] if is_piece else memory.name)
            mask = self._arrays[memory.mask] if memory.mask else 0
            head = f"{memory.start:#x}, {memory.size}, {memory.allowed}, {mask}, {there}"
            areas.append(f"        {{{head}, {name}, GLOBAL, {self._places.get(key, 0)}}},\n")
        yield from self._defined(launch.parameters, "parameters", arrays)
        yield _LAUNCH.format(
            *launch.shape,
            launch=launch,
            kernel=self.kernels.index(launch.kernel),
            parameters=self._arrays[launch.parameters],
            order_matters=any(isinstance(each, Incident) and each.kind == Kind.RACE for each in self._outcome.events),
            pieces=len(self._pieces),
            count=len(areas),
            areas="".join(areas),
        )
        self._held |= {_key(each): each.content for each in launch.after if each.content is not None}

    def _written(self, memory: Memory, content: bytes, arrays: Arrays) -> Iterator[str]:
        """By the host, since the latest launch."""
        held, self._held[_key(memory)] = self._held[_key(memory)], content
        if held != content:
            differs = np.frombuffer(held, np.uint8) != np.frombuffer(content, np.uint8)
            start, stop = int(differs.argmax()), len(content) - int(differs[::-1].argmax())
            yield from self._defined(part := content[start:stop], "written", arrays)
            yield f"memcpy({self._places[_key(memory)]} + {start}, {self._arrays[part]}, {len(part)});"

    def _defined(self, content: bytes, stem: str, arrays: Arrays) -> Iterator[str]:
        if content not in self._arrays:
            self._arrays[content] = f"{stem}{len(self._arrays)}"
            yield arrays.of_bytes(self._arrays[content], content)


def _key(memory: Memory) -> tuple[int, int]:
    return memory.start, memory.size


def _identifier(result: str) -> str:
    return re.sub(r"\W", "_", f"the_{result}", flags=re.ASCII)
