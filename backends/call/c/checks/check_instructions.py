"""Adds checks to x86 assembly, before the instructions that the compiler has left unchecked.

Those are masked, gathering, streaming and partial loads and stores, all of inline assembly, and with gcc any access to
a complex number, a string literal or one lane of a vector, and a store to what was just loaded. `instructions.c` is the
other side. A reproducer runs this file as a filter, so it imports nothing of ours.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Container, Iterator
from typing import NamedTuple

# As in instructions.c: the ways to enable lanes, and the offsets in `struct sf_instruction`.
_ALL_LANES, _BY_SIGN, _BY_BIT, _PACKED, _COUNTED = range(5)
_READ, _WRITE = 1, 2
_NUMBERS, _MASK, _INDICES, _SAVED = 8, 32, 64, 128
# That struct, a saved register, and the 128 bytes below the stack pointer that a function may use.
_FRAME = 272

# Found by compiling every intrinsic that takes a pointer, with gcc 12 and clang 14.
_UNCHECKED = re.compile(
    r"v?p?(?:maskmov|movnt|lddqu|mov[hl]p[sd]|broadcast|bcst|cvtne[eo]|gather|scatter|expand|compress)|kmov|movdir"
)
# gcc reaches its own variables by negative offsets, and other memory through these registers.
_THROUGH_POINTER = re.compile(r"(?:%\w+, )?\d*\(%r(?:[acd]x|[sd]i)[,)]")
# gcc writes this into a red zone, with the rest of a frame's header.
_FRAME_MAGIC = f"${0x41B58AB3},"
_NO_ACCESS = re.compile(r"lea[wlq]?$|nop|v?(?:gather|scatter)pf|prefetch|cl(?:flush|wb|demote)|bnd|tile|j|call|bt")
_READS_FIRST_OPERAND = re.compile(r"cmp$|test|push|i?div|i?mul|v?ldmxcsr|f(?!n?i?st|bstp)")
_MEMORY = re.compile(r"(?P<offset>[^%(),]*|\([^%]*\))\((?P<base>%\w+)?(?:,(?P<index>%\w+)(?:,(?P<scale>\d))?)?\)")
_STATEMENT = re.compile(r"\s*((?:(?:lock|rep[a-z]*|\{\w+\})\s+)*)([a-z]\w*)\s*(.*?)\s*", re.I)
_LABELS = re.compile(r"(?:\s*[\w.$]+:)*")
_PREFIX = re.compile(r"\s*(?:lock|rep[a-z]*|data16|rex\w*|\.byte\b.*)\s*", re.I)
# An added instruction would put a short or computed jump off, or is not written in this syntax.
_FRAGILE = re.compile(
    r"\b(?:loop\w*|j[er]?cxz)\s+[\w.]+\s*(?:$|[;#])|\bstd\b(?!:)|\.(?:intel_syntax|org)\b|jmpq?\s+\*", re.M
)
_INLINE = re.compile(r"(^\s*#\s*(?:APP|Start of file scope).*?^\s*#\s*(?:NO_APP|End of file scope))", re.M | re.S)
_FRAME_RULE = re.compile(r"\s*\.cfi_(startproc|endproc|def_cfa_register|escape)")
_SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "TBYTE": 10, "OWORD": 16, "XMMWORD": 16}
_SIZES |= {"YMMWORD": 32, "ZMMWORD": 64}
_LETTERS = {"b": 1, "w": 2, "h": 2, "d": 4, "l": 4, "q": 8}
_FLOATS = {"h": 2, "s": 4, "d": 8}


class _Instruction(NamedTuple):
    mnemonic: str
    #: Sources first, without masks and broadcasts.
    operands: tuple[str, ...]
    mask: str
    is_repeated: bool
    #: What the assembler is asked about: the same, with simple numbers and addresses.
    sample: str

    @property
    def memory(self) -> re.Match[str] | None:
        return next(filter(None, map(_MEMORY.fullmatch, self.operands)), None)


class _Access(NamedTuple):
    address: str
    direction: int
    width: int
    lanes: int = 1
    enabling: int = _ALL_LANES
    #: The registers that hold the mask and the indices.
    mask: str = ""
    indices: str = ""
    index_width: int = 0
    scale: int = 0


class _Form(NamedTuple):
    """What the disassembler says of an instruction's memory operand."""

    size: int
    direction: int


def _parse(prefix: str, mnemonic: str, text: str) -> _Instruction:
    text = re.sub(r"\s", "", text)
    mask = re.search(r"\{(%k[1-7])\}", text)
    operands = tuple(re.split(r",(?![^(]*\))", re.sub(r"\{[^}]*\}", "", text)))
    sample = re.sub(r"\$[^,]+", "$1", text)
    for found in filter(None, map(_MEMORY.fullmatch, operands)):
        index = found["index"] if "mm" in (found["index"] or "") else "%rbx"
        sample = sample.replace(found[0], f"(%rax,{index})")
    return _Instruction(mnemonic.lower(), operands, mask[1] if mask else "", "rep" in prefix, f"{mnemonic} {sample}")


def _forms(samples: list[str]) -> dict[str, _Form]:
    """Intel's syntax spells out the size of nearly every memory operand, so no table of instructions is needed here."""
    with tempfile.NamedTemporaryFile() as output:
        source = "".join(f"sample{number}: {sample}\n" for number, sample in enumerate(samples))
        # With -Z, an instruction that this assembler does not know is left out.
        subprocess.run(["as", "-Z", "-o", output.name], input=source.encode("latin-1"), capture_output=True)
        listing = subprocess.check_output(["objdump", "-d", "-Mintel", "--no-show-raw-insn", output.name], text=True)
    forms = {}
    # An empty sample shares its address with the next one, whose label comes last.
    for number, mnemonic, before, size in re.findall(r"<sample(\d+)>:\n.*:\t(\w+) +(.*?)(\w+) (?:PTR|BCST)", listing):
        is_write = "xchg" in mnemonic or not (before or _READS_FIRST_OPERAND.match(mnemonic))
        if size in _SIZES:
            forms[samples[int(number)]] = _Form(_SIZES[size], _WRITE if is_write else _READ)
    return forms


def _register_size(register: str) -> int:
    return {"x": 16, "y": 32, "z": 64}.get(register[1], 8)


def _lane_width(mnemonic: str) -> int:
    """In memory, for a masked move. 0 for any other instruction, whose lanes in memory need not be the mask's."""
    if found := re.fullmatch(r"vmovdq[au](\d+)", mnemonic):
        return int(found[1]) // 8
    floats = (
        r"v(?:mov[au]?|maskmov|expand|compress|add|sub|mul|div|min|max|sqrt|andn?|x?or|blendm|f\w+\d{3})[ps]([hsd])"
    )
    if found := re.fullmatch(floats, mnemonic):
        return _FLOATS[found[1]]
    if found := re.fullmatch(r"vcvtt?u?(ph|ps|dq|pd|qq)2\w+", mnemonic):
        return 2 if mnemonic == "vcvtps2ph" else {"ph": 2, "ps": 4, "dq": 4}.get(found[1], 8)
    lanewise = (
        r"maskmov|expand|compress|(?:add|sub)(?:u?s)?|andn?|x?or|mull|abs|avg|m(?:in|ax)[su]|blendm|cmp(?:eq|gt|u)?"
    )
    integers = rf"vp(?:(?:{lanewise}|mov(?:u?s)?[wdq])([bwdq])|mov[sz]x([bwd])[wdq])"
    return _LETTERS[found[1] or found[2]] if (found := re.fullmatch(integers, mnemonic)) else 0


def _accesses(instruction: _Instruction, form: _Form | None) -> Iterator[_Access]:
    mnemonic, operands, memory = instruction.mnemonic, instruction.operands, instruction.memory
    if string := re.fullmatch(r"(movs|stos|lods)([bwlq])", mnemonic):
        counting = (_COUNTED, "%rcx") if instruction.is_repeated else (_ALL_LANES, "")
        if string[1] != "stos":
            yield _Access("(%rsi)", _READ, _LETTERS[string[2]], 1, *counting)
        if string[1] != "lods":
            yield _Access("(%rdi)", _WRITE, _LETTERS[string[2]], 1, *counting)
    elif re.fullmatch(r"v?maskmov(dqu|q)", mnemonic):
        yield _Access("(%rdi)", _WRITE, 1, _register_size(operands[0]), _BY_SIGN, operands[0])
    elif memory and mnemonic.endswith("lddqu"):
        yield _Access(memory[0], _READ, _register_size(operands[1]))
    elif memory and mnemonic == "movdir64b":
        yield from (_Access(memory[0], _READ, 64), _Access(f"({operands[1]})", _WRITE, 64))
    elif memory and form and "mm" in (memory["index"] or ""):
        index_width = _LETTERS[re.sub(r"vp?(gather|scatter)", "", mnemonic)[0]]
        values = operands[-1] if form.direction == _READ else operands[0]
        lanes = min(_register_size(values) // form.size, _register_size(memory["index"]) // index_width)
        enabling, mask = (_BY_BIT, instruction.mask) if instruction.mask else (_BY_SIGN, operands[0])
        address = f"{memory['offset']}({memory['base']})" if memory["base"] else memory["offset"] or "0"
        scale = int(memory["scale"] or 1)
        yield _Access(address, form.direction, form.size, lanes, enabling, mask, memory["index"], index_width, scale)
    elif memory and form and not instruction.mask and "maskmov" not in mnemonic:
        yield _Access(memory[0], form.direction, form.size)
    elif memory and form and (width := _lane_width(mnemonic)) and "{1to" not in instruction.sample:
        is_packed = "expand" in mnemonic or "compress" in mnemonic
        masking = (_PACKED if is_packed else _BY_BIT, instruction.mask) if instruction.mask else (_BY_SIGN, operands[1])
        yield _Access(memory[0], form.direction, width, form.size // width, *masking)


def _store(register: str, offset: int, lanes: int) -> str:
    if register.startswith("%k"):
        # Only AVX512BW, which has the instructions of over 16 lanes, has kmovq.
        move = "kmovq" if lanes > 16 else "kmovw"
    elif found := re.fullmatch(r"%([xyz])mm(\d+)", register):
        move = "movups" if found[1] == "x" and int(found[2]) < 16 else "vmovups"
    else:
        move = "movq"
    return f"{move} {register}, {offset}(%rsp)"


def _check(access: _Access, frame_register: str) -> str:
    """Changes no register and no flag. `frame_register` is %rsp if the unwinder finds the frame by that."""
    numbers = access.enabling, access.lanes, access.width, access.index_width, access.scale, access.direction

    def move_stack(by: int) -> list[str]:
        return [f"leaq {by}(%rsp), %rsp", *([f".cfi_adjust_cfa_offset {-by}"] if frame_register == "%rsp" else [])]

    steps = [
        *move_stack(-_FRAME),
        f"movq %rax, {_SAVED}(%rsp)",
        f"leaq {access.address}, %rax",
        *([f"leaq {_FRAME}(%rax), %rax"] if "(%rsp" in access.address else []),
        "movq %rax, (%rsp)",
        f"movq {_SAVED}(%rsp), %rax",
        *(f"movl ${number}, {_NUMBERS + 4 * at}(%rsp)" for at, number in enumerate(numbers)),
        *([_store(access.mask, _MASK, access.lanes)] if access.mask else []),
        *([_store(access.indices, _INDICES, access.lanes)] if access.indices else []),
        "call *sf_check_instruction@GOTPCREL(%rip)",
        *move_stack(_FRAME),
    ]
    return "".join(f"{step}\n\t" for step in steps)


def _may_stray(instruction: _Instruction) -> bool:
    """A fixed place in the frame or among the statics is taken as right."""
    memory = instruction.memory
    if memory is None:
        return bool(re.fullmatch(r"(movs|stos|lods)[bwlq]|v?maskmov(dqu|q)", instruction.mnemonic))
    is_fixed = memory["base"] in ("%rsp", "%rbp", "%rip") and not memory["index"]
    return not (is_fixed or _NO_ACCESS.match(instruction.mnemonic) or "\\" in "".join(instruction.operands))


def _compiled(code: str, missed_in: Container[str]) -> Iterator[str | _Instruction]:
    """The text, with each instruction to check just before its own line.

    In the source files whose numbers are `missed_in`, that is also each access that has no check in its expression.
    """
    is_hooked = True
    for line in code.splitlines(keepends=True):
        if "__asan_" in line or _FRAME_MAGIC in line:
            is_hooked = True
        elif line.startswith("\t.loc "):
            is_hooked = line.split()[1] not in missed_in
        elif ("(" in line or "maskmov" in line) and (found := _STATEMENT.fullmatch(line.partition("#")[0])):
            is_missed = not is_hooked and _THROUGH_POINTER.match(found[3])
            if is_missed or _UNCHECKED.match(found[2]) or "{%k" in found[3]:
                yield from filter(_may_stray, [_parse(*found.groups())])
        yield line


def _inline(code: str) -> Iterator[str | _Instruction]:
    """Likewise for the user's own assembly, which may have several statements and labels on a line."""
    held = ""
    for line in re.sub(r'("(?:\\.|[^"\n])*"|#.*)|/\*(?s:.*?)\*/', r"\1", code).split("\n"):
        text = line.partition("#")[0]
        if not text.strip() and not held:
            yield f"{line}\n"
        elif '"' in text:
            yield f"{held}{line}\n"
            held = text = ""
        for labelled in text.split(";"):
            statement = _LABELS.sub("", labelled, count=1)
            if labels := labelled.removesuffix(statement):
                yield f"{held}{labels}\n"
                held = ""
            # A prefix must stay just before its instruction. One that is given as a byte may change its size.
            if _PREFIX.fullmatch(statement):
                held += f"{statement}\n"
            elif statement.strip():
                if ".byte" not in held and (found := _STATEMENT.fullmatch(statement)):
                    yield from filter(_may_stray, [_parse(held + found[1], found[2], found[3])])
                yield f"{held}{statement}\n"
                held = ""
    yield held


def check_instructions(assembly: str) -> str:
    if ".intel_syntax" in assembly.partition("#APP")[0]:
        return assembly
    # Only gcc misses ordinary accesses. The model of the AI Engine has functions that are meant to have no checks.
    files = re.findall(r"^\t\.file (\d+) (.*)", assembly, re.M) if ".LASANPC" in assembly else []
    missed_in = {number for number, path in files if "/sf_aie/" not in path}
    pieces: list[str | _Instruction] = []
    for position, code in enumerate(_INLINE.split(assembly)):
        pieces += (
            _compiled(code, missed_in) if position % 2 == 0 else [code] if _FRAGILE.search(code) else _inline(code)
        )
    samples = list({piece.sample: None for piece in pieces if isinstance(piece, _Instruction)})
    forms = _forms(samples) if samples else {}
    texts, frame_register = [], ""
    for piece in pieces:
        if isinstance(piece, _Instruction):
            texts += [_check(access, frame_register) for access in _accesses(piece, forms.get(piece.sample))]
            continue
        texts.append(piece)
        if found := _FRAME_RULE.match(piece):
            frame_register = "%rsp" if found[1] == "startproc" else ""
    return "".join(texts)


if __name__ == "__main__":
    sys.stdout.buffer.write(check_instructions(sys.stdin.buffer.read().decode("latin-1")).encode("latin-1"))
