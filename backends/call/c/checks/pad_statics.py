"""Puts red zones round the static data in a compiler's assembly, and lists them for `statics.c`.

The compilers' own red zones come only after a variable, and leave out over-aligned ones, those of templates and
thread-locals. A reproducer runs this file as a filter, so it imports nothing of ours.
"""

import re
import sys

# STATIC_ZONE in statics.c.
_ZONE = 128
_SECTION = re.compile(r'\s*\.(?:section\s+"?([^\s,"]+)"?(?:\s*,\s*"(\w*)")?|(text|data|bss)\b)')
# Variables in a section that the user has named may be meant to lie side by side.
_DATA = re.compile(r"\.l?(?:t?data|t?bss|rodata)(?:\.|$)")
_OBJECT = re.compile(r"^\s*\.type\s+([\w.$]+)\s*,\s*[@%](?:gnu_unique_)?object", re.M)
_WEAK = re.compile(r"^\s*\.weak\s+(\S+)", re.M)
_LABEL = re.compile(r"([\w.$]+):")
_LITERAL = re.compile(r"\.LC\d+")
# Virtual tables, type information, guards and the like.
_COMPILERS_OWN = ("_ZT", "_ZG", "DW.ref", ".L___asan", "__tls_guard")
_ALIGN = re.compile(r"\s*\.(?:p2|b)?align\b")
_ENDS_DATA = re.compile(
    r"(?![\w.]*\$local:)[\w.$]+:|\s*#APP|\s*\.(?:size|section|text|data|bss|(?:p2|b)?align|globl|global|hidden|weak"
    r"|local|comm|ident|set|file|addrsig|protected|internal|type(?!.*\$local))\b"
)
_ASSEMBLY_MARK = re.compile(r"\s*(?:#|//)\s*(APP|Start of file scope|NO_APP|End of file scope)")
_IMAGE = """\
	.section sf_statics,"aw"
	.balign 8
{entries}
	.section .data.sf_image,"awG",%progbits,sf_image,comdat
	.balign 8
	.weak sf_image
	.type sf_image, %object
	.size sf_image, 40
	.hidden __ehdr_start, __start_sf_statics, __stop_sf_statics
sf_image:
	.quad __ehdr_start, _end, __start_sf_statics, __stop_sf_statics, 0
	.section .rodata
{names}
"""


def source_name(symbol: str) -> str:
    """A variable's name in the source: `t` for gcc's `t.0`, clang's `f.t` and C++'s `_ZZ1fvE1t`. None for a literal."""
    if symbol.startswith((".LC", ".L.str")):
        return ""
    symbol = re.sub(r"\.\d+$", "", symbol).rpartition(".")[2]
    if symbol.startswith("_Z"):
        for found in reversed(list(re.finditer(r"(?=([1-9]\d*)(\D\w*))", symbol))):
            name, rest = found[2][: int(found[1])], found[2][int(found[1]) :]
            if len(name) == int(found[1]) and re.fullmatch(r"E?(_\d+)?", rest):
                return name
    return symbol


def pad_statics(assembly: str, arch: str) -> str:
    objects, weak = set(_OBJECT.findall(assembly)), set(_WEAK.findall(assembly))
    lines: list[str] = []
    entries: list[str] = []
    names: list[str] = []
    section, flags, alignment, is_open, is_users_own = "", "", "", False, False
    for line in assembly.split("\n"):
        if is_open and _ENDS_DATA.match(line):
            lines.append(f".Lsf_end{len(entries) - 1}:\n\t.zero {_ZONE}")
            is_open = False
        if mark := _ASSEMBLY_MARK.match(line):
            is_users_own = mark[1] in ("APP", "Start of file scope")
        elif is_users_own:
            pass
        elif switch := _SECTION.match(line):
            section, flags, alignment = switch[1] or f".{switch[3]}", switch[2] or "", ""
            # The linker would merge the strings of such a section, and the red zones with them.
            if section.startswith(".rodata") and re.search(r"\.(str|cst)\d", section):
                line = "\t.section .rodata"
        elif _ALIGN.match(line):
            alignment = line
        elif (label := _LABEL.match(line)) and _DATA.match(section):
            symbol, number = label[1], len(entries)
            is_thread_local = section.startswith((".tdata", ".tbss"))
            is_open = is_open or (
                (symbol in objects or bool(_LITERAL.fullmatch(symbol)))
                and not symbol.startswith(_COMPILERS_OWN)
                # The linker may drop a group, and then only a weak symbol still has a meaning.
                and ("G" not in flags or symbol in weak)
                and (not is_thread_local or arch == "x86_64")
            )
            if is_open and "$local" not in symbol:
                lines.append(f"\t.zero {_ZONE}\n{alignment}\n.Lsf_start{number}:")
                start = f"1, {symbol}@dtpoff" if is_thread_local else f"0, {symbol}"
                entries.append(f"\t.quad {start}, .Lsf_end{number} - .Lsf_start{number}, .Lsf_name{number}")
                names.append(f'.Lsf_name{number}:\n\t.asciz "{source_name(symbol)}"')
        lines.append(line)
    return "\n".join([*lines, _IMAGE.format(entries="\n".join(entries), names="\n".join(names))])


if __name__ == "__main__":
    sys.stdout.buffer.write(pad_statics(sys.stdin.buffer.read().decode("latin-1"), sys.argv[1]).encode("latin-1"))
