"""Reads the text of a PTX module. A function's body is read only when it is asked for."""

import re
from collections.abc import Iterator
from math import prod

from msgspec import Struct

from stridefuzz.backends.ptx.errors import Damaged, Unsupported

NAME = r"[A-Za-z_$%][\w$]*"
_STRING = r'"[^"\n]*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm(?s:.*?)(?:// end inline asm|\Z)")
_SPACE, _BRACE = re.compile(r"\s*"), re.compile(r"[{}]")
_TOP = re.compile(
    rf"\.(?:version\s+\d+\.\d+|target\s+\w+(?:\s*,\s*\w+)*|pragma\s+{_STRING}\s*;|alias[^;{{}}]*;)"
    r"|\.address_size\s+(?P<bits>\d+)"
    rf"|\.file\s+(?P<file>\d{{1,9}})\s+(?P<path>{_STRING})[^\n]*"
    r"|(?P<section>\.section\s+[\w.]+\s*(?=\{))"
    rf"|(?:\.(?:visible|extern|weak)\s+)*+\.(?P<kind>entry|func)\s*+(?:\((?P<results>[^()]*+)\))?\s*+(?P<name>{NAME})"
    r"\s*+(?:\((?P<parameters>[^()]*+)\))?(?P<directives>[^;{}()]*+)(?=[;{])"
    r"|(?P<variable>\.(?:visible|extern|weak|common|global|shared|const|tex)\b[^;]*+);",
    re.ASCII,
)
_INNER = re.compile(
    rf"\s*+(?:(?P<brace>[{{}}])|\.loc\s(?P<origin>[^\n]*+)|(?P<label>{NAME})\s*+:(?!:)|\.pragma\s+{_STRING}\s*;"
    r"|(?P<declaration>\.[^;]*+);"
    rf"|(?:@(?P<guard>!?\s*{NAME})\s+)?(?P<opcode>[a-z][\w.:]*+)(?P<operands>[^;]*+);)",
    re.ASCII,
)
_DECLARATION = re.compile(
    r"((?:\s*+\.(?:align\s+\d{1,9}|attribute\s*\([^()]*\)|\w++))++)([^=]*+)(?:=(.*))?", re.S | re.A
)
_DECLARED = re.compile(rf"\s*({NAME})\s*(?:<(\d{{1,9}})>|((?:\[\s*\d{{0,12}}\s*\]\s*)*))\s*", re.ASCII)
_TYPE = re.compile(r"pred|(?:[usbf]|bf|tf)(8|16|32|64|128)(x2)?")
_OPERAND = re.compile(r"\s*+((?:\[[^\[\]]*+\]|\{[^{}]*+\}|\([^()]*+\)|[^,\[\]{}()])++)(?:,|\Z)")
_PLACE = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})(?:.*inlined_at\s+(\d{1,9})\s+(\d{1,9})\s+(\d{1,9}))?", re.A)
_SPACES = ("reg", "param", "local", "shared", "global", "const")
_DEEPEST = 64


class Origin(Struct, frozen=True):
    """A line of source, by the number of its file, and the line that it was inlined at."""

    file: int
    line: int
    caller: "Origin | None"


class Statement(Struct):
    #: With a "!" if it is negated.
    guard: str
    opcode: str
    operands: list[str]
    #: In the text.
    position: int
    origin: Origin | None


class Declaration(Struct):
    space: str
    type: str
    #: Of one element, in bytes; the elements of a vector; and all elements, which is 0 for an array of no stated size.
    width: int
    vector: int
    count: int
    align: int
    name: str
    #: For `%r<9>`, how many numbered registers there are.
    numbered: int | None
    is_array: bool
    is_extern: bool
    initial: list[str]
    position: int

    @property
    def size(self) -> int:
        return self.width * self.count


class Label(Struct):
    name: str
    #: Of a table for `brx.idx`.
    targets: list[str]


class Scope(Struct):
    items: "list[Statement | Declaration | Label | Scope]"


class Function(Struct):
    name: str
    is_entry: bool
    results: list[Declaration]
    parameters: list[Declaration]
    #: Such as `maxntid`, with their numbers.
    directives: dict[str, list[int]]
    #: Where its body starts and ends in the text, if it has one.
    body: tuple[int, int] | None


class Source:
    """Raises `Damaged` and `Unsupported`."""

    def __init__(self, text: str) -> None:
        # LLVM numbers the lines of inline assembly onwards from the line that it stands for.
        text = _INLINE_ASSEMBLY.sub(lambda found: re.sub(r"\.loc\s.*", "", found[0]), text)
        self.text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
        self.files: dict[int, str] = {}
        self.functions: dict[str, Function] = {}
        self.variables: dict[str, Declaration] = {}
        self._bodies: dict[str, Scope] = {}
        if not self.text.lstrip().startswith(".version"):
            raise self.damage(0, "PTX starts with .version")
        position = 0
        while (position := self._skip_space(position)) < len(self.text):
            position = self._read_top(position)

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, self._skip_space(position)) + 1

    def damage(self, position: int, why: str) -> Damaged:
        return Damaged(f"{self.line_at(position)}: {why}")

    def body_of(self, function: Function) -> Scope:
        if function.name not in self._bodies:
            assert function.body
            self._bodies[function.name] = self._read_body(*function.body)
        return self._bodies[function.name]

    def split(self, text: str, position: int) -> list[str]:
        """At the commas that are outside all brackets."""
        parts, at, text = [], 0, text.strip()
        while at < len(text):
            if not (found := _OPERAND.match(text, at)):
                raise self.damage(position, f"cannot read the operands {text[:60]!r}")
            parts.append(found[1].strip())
            at = found.end()
        return parts

    def _skip_space(self, position: int) -> int:
        return _SPACE.match(self.text, position).end()  # type: ignore[union-attr]

    def _unreadable(self, position: int) -> Damaged:
        start = self._skip_space(position)
        return self.damage(start, f"cannot read {self.text[start : start + 60].splitlines()[0]!r}")

    def _read_top(self, position: int) -> int:
        """Returns where the next item starts."""
        if not (found := _TOP.match(self.text, position)):
            raise self._unreadable(position)
        if found["section"]:
            return self._closing(found.end()) + 1
        if found["kind"]:
            return self._read_function(found)
        if found["bits"] and found["bits"] != "64":
            raise Unsupported(f".address_size {found['bits']}")
        if found["file"]:
            self.files[int(found["file"])] = found["path"][1:-1]
        if found["variable"] and not re.search(r"\.(?:tex|surf|sampler)ref\b", found["variable"]):
            self.variables |= {each.name: each for each in self._declarations(found["variable"], position)}
        return found.end()

    def _read_function(self, found: re.Match[str]) -> int:
        results, parameters = (
            [each for part in parts if part.strip() for each in self._declarations(part, found.start())]
            for parts in ((found[name] or "").split(",") for name in ("results", "parameters"))
        )
        directives = {
            name: [int(number) for number in re.findall(r"\d{1,9}", numbers)]
            for name, numbers in re.findall(r"\.(\w+)([\d\s,]*)", found["directives"], re.ASCII)
        }
        has_body = self.text[found.end()] == "{"
        end = self._closing(found.end()) if has_body else found.end()
        if has_body or found["name"] not in self.functions:
            body = (found.end() + 1, end) if has_body else None
            function = Function(found["name"], found["kind"] == "entry", results, parameters, directives, body)
            self.functions[function.name] = function
        return end + 1

    def _closing(self, opening: int) -> int:
        depth = 0
        for brace in _BRACE.finditer(self.text, opening):
            depth += 1 if brace[0] == "{" else -1
            if depth > _DEEPEST:
                raise self.damage(brace.start(), f"braces are nested over {_DEEPEST} deep")
            if not depth:
                return brace.start()
        raise self.damage(opening, "this brace is never closed")

    def _declarations(self, text: str, position: int) -> Iterator[Declaration]:
        found = _DECLARATION.fullmatch(text)
        words = re.findall(r"\.(\w+)\s*(\d*)", found[1]) if found else []
        spaces, types = [word for word, _ in words if word in _SPACES], [_TYPE.fullmatch(word) for word, _ in words]
        if not (found and spaces and (kind := next(filter(None, types), None))):
            raise self.damage(position, f"cannot read the declaration {' '.join(text.split())[:60]!r}")
        width = int(kind[1] or 8) // 8 * (2 if kind[2] else 1)
        vector = next((int(word[1]) for word, _ in words if word in ("v2", "v4", "v8")), 1)
        # What follows `.ptr` is said of the memory that is pointed to.
        own = words[: next((at for at, (word, _) in enumerate(words) if word == "ptr"), len(words))]
        align = max([width * vector, *(int(number) for word, number in own if word == "align" and number)])
        initial = [each for part in re.split(r"[{},]", found[3] or "") if (each := part.strip())]
        for part in found[2].split(","):
            if not (declared := _DECLARED.fullmatch(part)):
                raise self.damage(position, f"cannot read the name {part.strip()[:60]!r}")
            sizes = [int(size or 0) for size in re.findall(r"\[\s*(\d*)", declared[3] or "")]
            count = vector * prod(sizes) or len(initial)
            numbered, is_extern = int(declared[2]) if declared[2] else None, ("extern", "") in words
            yield Declaration(
                spaces[0],
                kind[0],
                width,
                vector,
                count,
                align,
                declared[1],
                numbered,
                bool(sizes),
                is_extern,
                initial,
                position,
            )

    def _read_body(self, position: int, end: int) -> Scope:
        scopes, origin, origins = [Scope([])], None, dict[tuple[str, ...], Origin]()
        while found := _INNER.match(self.text, position, end):
            items = scopes[-1].items
            if found["opcode"]:
                operands = self.split(found["operands"], position)
                items.append(Statement(found["guard"] or "", found["opcode"], operands, position, origin))
            elif found["origin"] and (place := _PLACE.match(found["origin"])):
                # Line 0 is code that belongs to no line.
                if int(place[2]):
                    origin = Origin(int(place[1]), int(place[2]), origins.get(place.group(4, 5, 6)))
                    origins[place.group(1, 2, 3)] = origin
            elif found["label"]:
                items.append(Label(found["label"], []))
            elif found["declaration"]:
                self._read_declaration(found["declaration"], position, scopes[-1])
            elif found["brace"] == "{":
                items.append(inner := Scope([]))
                scopes.append(inner)
            elif found["brace"] and scopes[1:]:
                scopes.pop()
            elif found["brace"] or found["origin"] is not None:
                raise self._unreadable(position)
            position = found.end()
        if self._skip_space(position) < end:
            raise self._unreadable(position)
        return scopes[0]

    def _read_declaration(self, text: str, position: int, scope: Scope) -> None:
        if text.startswith(".branchtargets") and scope.items and isinstance(label := scope.items[-1], Label):
            label.targets = re.findall(NAME, text.removeprefix(".branchtargets"))
        elif not text.startswith((".callprototype", ".calltargets")):
            scope.items += self._declarations(text, position)
