"""The standalone reproducer of a CUDA kernel, for a machine with nvcc and a GPU."""

import shlex
from collections.abc import Callable
from pathlib import Path

from stridefuzz.backends.call.c.signature import Signature
from stridefuzz.backends.call.cuda.build import exporting_source
from stridefuzz.backends.call.cuda.programs import CudaCall, CudaProgram, DeviceFunction
from stridefuzz.backends.call.cuda.sources import CudaSources
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.reproducer.c import c_program, pointing
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation, Setup
from stridefuzz.oracles.case.holes import pieces
from stridefuzz.oracles.case.model import Case

_SCRIPT = """\
#!/bin/sh
# Builds the kernel with nvcc and runs one call on a GPU. Exits 1 on the bug, and 3 if there is no GPU.
# A card shows a race or a stray load only if it changes a result, so NVIDIA's checker runs too where it is installed.
here=$(cd "$(dirname "$0")" && pwd) && out=$(mktemp -d) || exit 2
trap 'rm -rf "$out"' EXIT
cd {home} || exit 2
command -v nvcc >/dev/null || {{ echo 'there is no nvcc' >&2; exit 3; }}
cc -w -c "$here/repro.c" -o "$out/repro.o" || exit 2
nvcc {flags} "$here/launch.cu" "$out/repro.o" -o "$out/repro" || exit 1
"$out/repro" || exit $?
command -v compute-sanitizer >/dev/null || exit 0
for tool in memcheck racecheck synccheck; do
    compute-sanitizer --tool $tool --error-exitcode 1 "$out/repro" || exit 1
done
"""
_DECLARATIONS = """\
unsigned char *room_on_card(long size);
void copy_when_idle(unsigned char *to, const unsigned char *from, long size);
void call_kernel(void **words);"""


def cuda_reproducer(
    sources: CudaSources,
    call_of: Callable[[Signature, Case[Call], GuardedMemory], CudaCall],
    built: CudaProgram | None,
    case: Case[Call],
    expectation: Expectation,
) -> dict[str, str]:
    """With nothing built, the script shows that the kernel does not build."""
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
    script = _SCRIPT.format(home=shlex.quote(str(sources.home)), flags=shlex.join(flags))
    if built is None:
        return {"repro.sh": script, "repro.c": "int main(void) { return 0; }\n", "launch.cu": ""}
    memory = GuardedMemory(case, Setup(expectation.initial))
    call = call_of(built.signature, case, memory)
    placed = {room.name: pieces(room.arena.holes, room.arena.size) for room in memory.rooms}
    # With their red zones.
    parts = [
        (f"{name}_on_card + {at}", f"{name}_buffer.memory + {stored}", length)
        for name, own in placed.items()
        for stored, at, length in own
    ]
    parameters = {f"parameter{at}": value for at, value in enumerate(call.parameters, 1)}
    blocks = {address: f"block{number}" for number, (address, _) in enumerate(call.blocks)}
    statements = [
        *(f"unsigned char *{name}_on_card = room_on_card({sum(own[-1][1:])});" for name, own in placed.items()),
        *pointing(case, "{0}_on_card + {0}_buffer.start"),
        *(f"copy_when_idle({card}, {host}, {length});" for card, host, length in parts),
        *(
            f"unsigned char *{name} = room_on_card({len(value)});\n"
            f"copy_when_idle({name}, (void *)(uint64_t[]){{{_words(value, memory, blocks) or 0}}}, {len(value)});"
            for name, (_, value) in zip(blocks.values(), call.blocks, strict=True)
        ),
        *(f"uint64_t {name}[] = {{{_words(value, memory, blocks)}}};" for name, value in parameters.items()),
        f"{built.signature.returns.spelling if expectation.returned else 'uint64_t'} result[8];",
        f"call_kernel((void *[]){{{', '.join(['result', *parameters])}}});",
        *(f"copy_when_idle({host}, {card}, {length});" for card, host, length in parts),
        "__typeof__(*result) returned = *result;",
    ]
    heading = f"Calls {built.signature}. Build and run: sh repro.sh"
    files = {"repro.sh": script, "repro.c": c_program(case, expectation, heading, _DECLARATIONS, "\n".join(statements))}
    return files | {"launch.cu": Path(__file__).with_name("card.cu").read_text() + _calling(sources, built, call)}


def _words(value: bytes, memory: GuardedMemory, blocks: dict[int, str]) -> str:
    """A word that points to a buffer, also inside a struct, points to its copy on the card."""
    words = []
    for at in range(0, len(value), 8):
        name, offset = memory.locate(word := int.from_bytes(value[at : at + 8], "little"))
        address = f"{name}_on_card + {name}_buffer.start + {offset}" if name else blocks.get(word)
        words.append(f"(uintptr_t)({address})" if address else f"{word:#x}")
    return ", ".join(words)


def _calling(sources: CudaSources, built: CudaProgram, call: CudaCall) -> str:
    if not isinstance(built, DeviceFunction):
        return (
            f"\n#define SF_HOST\n{exporting_source(sources)}\nvoid call_kernel(void **words) {{ sf_invoke(words); }}\n"
        )
    path = "".join(
        f"\\{byte:03o}" if byte in b'"\\?' or not 32 <= byte < 127 else chr(byte) for byte in bytes(sources.files[0])
    )
    kernel = f'entry_of("{path}", "{built.name}")' if sources.is_ptx else f"(const void *)&{sources.symbol}"
    launch = f"launch({kernel}, dim3{call.grid}, dim3{call.block}, {call.shared}, words + 1);" if all(call.grid) else ""
    return f"\nvoid call_kernel(void **words) {{ {launch} }}\n"
