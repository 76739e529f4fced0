"""The standalone reproducer of a CUDA kernel, for a machine with nvcc and a GPU."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.call.c.shell import START, shell_line
from stridefuzz.backends.call.c.signature import Signature
from stridefuzz.backends.call.cuda.build import exporting_source
from stridefuzz.backends.call.cuda.programs import CudaCall, CudaProgram, DeviceFunction
from stridefuzz.backends.call.cuda.sources import CudaSources
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.reproducer.c import c_program, pointing, string
from stridefuzz.backends.reproducer.sources import Carried
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation, Setup
from stridefuzz.oracles.case.holes import pieces
from stridefuzz.oracles.case.model import Case

_SCRIPT = """\
#!/bin/sh
# Builds the kernel with nvcc and runs one call on a GPU. Exits 1 on the bug, and 3 if there is no GPU.
# A card shows a race or a stray load only if it changes a result, so NVIDIA's checker runs too where it is installed.
{start}
# nvcc loses its way in a path with a quote.
here={back}
command -v nvcc >/dev/null || {{ echo 'there is no nvcc' >&2; exit 3; }}
cc -w -c "$here/repro.c" -o "$out/repro.o" || exit 2
{nvcc} "$here/launch.cu" "$out/repro.o" -o "$out/repro" || exit {unbuilt}
"$out/repro" || exit $?
command -v compute-sanitizer >/dev/null || exit 0
for tool in memcheck racecheck synccheck; do
    compute-sanitizer --tool $tool --error-exitcode 1 "$out/repro" || exit 1
done
"""
_DECLARATIONS = """\
unsigned char *room_on_card(long size);
void copy_when_idle(unsigned char *to, const unsigned char *from, long size);
void call_kernel(void **words, const unsigned *launching);"""


def cuda_reproducer(
    sources: CudaSources,
    call_of: Callable[[Signature, Case[Call], GuardedMemory], CudaCall],
    built: CudaProgram | None,
    read: Iterable[Path],
    case: Case[Call],
    expectation: Expectation,
) -> Files:
    """`read` are the user's files that builds have read. With nothing built, the script shows the error."""
    given = [] if sources.is_ptx else ["-include", str(sources.files[0]), *map(str, sources.files[1:])]
    flags = [
        "-O2",
        "-w",
        "-lineinfo",
        f"-arch=sm_{sources.architecture}",
        *sources.compile_flags(case.op.defines),
        *given,
        *(each.replace("-Wl,", "-Xlinker=", 1) for each in sources.link_flags),
    ]
    carried = Carried([*sources.files, *read], sources.home)
    script = _SCRIPT.format(
        start=START.format(home=shell_line(carried, sources.home, sources.home)),
        nvcc=shell_line(carried, sources.home, "nvcc", *flags),
        back=os.path.relpath(".", carried.place(sources.home)),
        unbuilt=2 if built else 1,
    )
    if built is None:
        return {"repro.sh": script, "repro.c": "int main(void) { return 0; }\n", "launch.cu": "", **carried.files()}

    def calling(own: Case[Call], expectation: Expectation, _: object) -> str:
        if own.op.defines != case.op.defines:
            return ""
        memory = GuardedMemory(own, Setup(expectation.initial))
        return _statements(built.signature, call_of(built.signature, own, memory), memory, own, expectation)

    heading = f"Calls {built.signature}. Build and run: sh repro.sh"
    return {
        "repro.sh": script,
        **c_program(case, expectation, heading, _DECLARATIONS, calling),
        "launch.cu": Path(__file__).with_name("card.cu").read_text() + _calling(sources, built, carried),
        **carried.files(),
    }


def _statements(
    signature: Signature, call: CudaCall, memory: GuardedMemory, case: Case[Call], expectation: Expectation
) -> str:
    placed = {room.name: pieces(room.arena.holes, room.arena.size) for room in memory.rooms}
    # With their red zones.
    parts = [
        (f"{name}_on_card + {at}", f"{name}_buffer.memory + {stored}", length)
        for name, own in placed.items()
        for stored, at, length in own
    ]
    parameters = {f"parameter{at}": value for at, value in enumerate(call.parameters, 1)}
    blocks = {address: f"block{number}" for number, (address, _) in enumerate(call.blocks)}
    launching = ", ".join(map(str, (*call.grid, *call.block, call.shared)))
    statements = [
        *(_room(f"{name}_on_card", sum(own[-1][1:])) for name, own in placed.items()),
        *pointing(case, "{0}_on_card + {0}_buffer.start"),
        *(f"copy_when_idle({card}, {host}, {length});" for card, host, length in parts),
        *(
            f"{_room(name, len(value))}\n"
            f"copy_when_idle({name}, (void *)(uint64_t[]){{{_words(value, memory, blocks) or 0}}}, {len(value)});"
            for name, (_, value) in zip(blocks.values(), call.blocks, strict=True)
        ),
        *(f"uint64_t {name}[] = {{{_words(value, memory, blocks)}}};" for name, value in parameters.items()),
        f"{signature.returns.spelling if expectation.returned else 'uint64_t'} result[8];",
        f"call_kernel((void *[]){{{', '.join(['result', *parameters])}}}, (unsigned[]){{{launching}}});",
        *(f"copy_when_idle({host}, {card}, {length});" for card, host, length in parts),
        "__typeof__(*result) returned = *result;",
    ]
    return "\n".join(statements)


def _room(name: str, size: int) -> str:
    return f"static unsigned char *{name};\n{name} = {name} ?: room_on_card({size});"


def _words(value: bytes, memory: GuardedMemory, blocks: dict[int, str]) -> str:
    """A word that points to a buffer, also inside a struct, points to its copy on the card."""
    words = []
    for at in range(0, len(value), 8):
        name, offset = memory.locate(word := int.from_bytes(value[at : at + 8], "little"))
        address = f"{name}_on_card + {name}_buffer.start + {offset}" if name else blocks.get(word)
        words.append(f"(uintptr_t)({address})" if address else f"{word:#x}")
    return ", ".join(words)


def _calling(sources: CudaSources, built: CudaProgram, carried: Carried) -> str:
    """`launching` has the grid, the block and the bytes of shared memory."""
    head = "void call_kernel(void **words, const unsigned *launching)"
    if not isinstance(built, DeviceFunction):
        return f"\n#define SF_HOST\n{exporting_source(sources)}\n{head} {{ sf_invoke(words); }}\n"
    path = string(os.path.relpath(carried.place(sources.files[0]), carried.place(sources.home)))
    kernel = f'entry_of({path}, "{built.name}")' if sources.is_ptx else f"(const void *)&{sources.symbol}"
    return f"\n{head}\n{{\n    static const void *kernel = {kernel};\n    launch(kernel, launching, words + 1);\n}}\n"
