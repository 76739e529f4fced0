"""Turns a kernel's statements into one `Routine`."""

import re
from collections.abc import Callable, Mapping

from stridefuzz.backends.ptx.errors import Damaged, Unsupported
from stridefuzz.backends.ptx.literals import WORD, literal_bits
from stridefuzz.backends.ptx.names import Address, Named, Names, Registers, Storage, Table
from stridefuzz.backends.ptx.routine import Mark, Operand, Role, Routine, Step
from stridefuzz.backends.ptx.syntax import NAME, Declaration, Function, Label, Origin, Scope, Source, Statement

_TERM = re.compile(rf"(!?)\s*({NAME})(?:\.(\w))?\s*(?:\+\s*(-?\s*\w+)|(-\s*\w+))?", re.ASCII)
# It is that of the literals among the operands. Those of wgmma are all integers.
_LAST_TYPE = re.compile(r"(?!wgmma).*\.([usbf]\d+)\b")
_COMPONENTS = {name: at % 4 for at, name in enumerate("xyzwrgba")}
_ACCESSES, _SPACE = ("ld.", "st.", "atom.", "red.", "cvta."), re.compile(r"\.(?:global|shared|local|const)")
# Cooperative groups keep their tiles of several warps there.
_RESERVED = {
    "%reserved_smem_offset_1": Declaration(
        "shared", "b8", 1, 1, 288, 8, "the reserved shared memory", None, True, False, [], 0
    )
}
_MOST_STEPS, _DEEPEST_CALLS = 1 << 20, 32


def flatten(
    source: Source, entry: Function, parameters: Mapping[str, int], in_module: Callable[[Declaration], int]
) -> tuple[Routine, list[int]]:
    """With the values of its constants. `parameters` has the address of each."""
    routine = Routine()
    storage = Storage(source, routine, in_module)
    frame = _Frame(source, routine, storage, (entry.name,), ())
    frame.names.scopes[0] |= {name: Address("param", address) for name, address in parameters.items()}
    frame.run(entry)
    routine.steps.append(Step("exit", [], None, False, None, entry.body[1] if entry.body else 0, ()))
    storage.finish()
    return routine, storage.constant_values()


class _Frame:
    """One call of a function."""

    def __init__(
        self,
        source: Source,
        routine: Routine,
        storage: Storage,
        callers: tuple[str, ...],
        origins: tuple[Origin | None, ...],
    ) -> None:
        self._source, self._routine, self._storage = source, routine, storage
        self._callers, self._origins = callers, origins
        self.names, self._end = Names(routine), Mark()
        self._statement = Statement("", "", [], 0, None)

    def run(self, function: Function) -> None:
        self._scope(self._source.body_of(function))
        self._end.step = len(self._routine.steps)

    def _scope(self, scope: Scope) -> None:
        labels = (item for item in scope.items if isinstance(item, Label))
        own: dict[str, Named] = {label.name: Table(label.targets) if label.targets else Mark() for label in labels}
        marks, stacked = dict(own), self._storage.call_parameter_bytes
        self.names.scopes.append(own)
        for item in scope.items:
            if isinstance(item, Statement):
                self._statement = item
                self._lower(item)
            elif isinstance(item, Scope):
                self._scope(item)
            elif isinstance(item, Label):
                if isinstance(mark := marks[item.name], Mark):
                    mark.step = len(self._routine.steps)
            elif item.space == "param":
                own[item.name] = self._storage.call_parameter(item)
            else:
                self.names.declare(item)
        self.names.scopes.pop()
        self._storage.call_parameter_bytes = stacked

    def _damage(self, why: str) -> Damaged:
        return self._source.damage(self._statement.position, why)

    def _add(self, opcode: str, operands: list[Operand], guard: str = "", target: Mark | None = None) -> None:
        register = self._operand(guard.lstrip("! "), "pred").parts[0] if guard else None
        statement, steps = self._statement, self._routine.steps
        origins = (statement.origin, *self._origins)
        steps.append(Step(opcode, operands, register, guard.startswith("!"), target, statement.position, origins))
        if len(steps) > _MOST_STEPS:
            raise Unsupported(f"kernels of over {_MOST_STEPS:,} instructions")

    def _lower(self, statement: Statement) -> None:
        opcode, guard, texts = statement.opcode, statement.guard, statement.operands
        name = opcode.removesuffix(".uni")
        if name == "ret" and not texts:
            self._add("bra", [], guard, self._end) if self._callers[1:] else self._add("exit", [], guard)
        elif name == "bra":
            self._add("bra", [], guard, self._mark("".join(texts)))
        elif name in ("call", "brx.idx"):
            after = Mark()
            if guard:
                self._add("bra", [], guard[1:] if guard.startswith("!") else f"!{guard}", after)
            (self._call if name == "call" else self._branch_by_table)(texts)
            after.step = len(self._routine.steps)
        else:
            type = found[1] if (found := _LAST_TYPE.match(opcode)) else ""
            operands = [self._operand(text, type) for text in texts]
            self._add(self._with_space(opcode, texts) if opcode.startswith(_ACCESSES) else opcode, operands, guard)

    def _with_space(self, opcode: str, texts: list[str]) -> str:
        """A kernel's parameters are constants, and a call's are local. A variable's name brings its space with it."""
        if _SPACE.search(opcode):
            return opcode
        name = next((base[1] for text in texts if (base := re.match(rf"\[\s*({NAME})", text))), "")
        named = self.names.find(name) or self._source.variables.get(name)
        space = named.space if isinstance(named, Address | Declaration) else ""
        if ".param" not in opcode:
            return f"{opcode}.{space}" if space in ("shared", "local") else opcode
        is_local = space == "local" or bool(name and not space and self._callers[1:])
        return re.sub(r"\.param(::\w+)?", ".local" if is_local else ".const", opcode)

    def _mark(self, name: str) -> Mark:
        if not isinstance(mark := self.names.find(name), Mark):
            raise self._damage(f"there is no label {name[:60]!r}")
        return mark

    def _branch_by_table(self, texts: list[str]) -> None:
        if len(texts) != 2 or not isinstance(table := self.names.find(texts[1]), Table):
            raise self._damage("brx.idx takes an index and a table of labels")
        index, is_taken = self._operand(texts[0], "u32"), Registers([self._routine.register()], True)
        self.names.scopes[-1]["%is_taken$"] = is_taken
        for number, label in enumerate(table.labels):
            operands = [Operand(Role.PREDICATE, is_taken.numbers), index, self._operand(str(number), "u32")]
            self._add("setp.eq.u32", operands)
            self._add("bra", [], "%is_taken$", self._mark(label))
        self._add("trap", [])

    def _call(self, texts: list[str]) -> None:
        results, texts = (texts[0], texts[1:]) if texts and texts[0].startswith("(") else ("()", texts)
        name, arguments, *rest = [*texts, "()"] if len(texts) == 1 else texts or ["", "()"]
        callee = self._source.functions.get(name)
        if rest or (callee is None and self.names.find(name)):
            raise Unsupported("calls through a pointer")
        given, taken = (self._source.split(text[1:-1], self._statement.position) for text in (arguments, results))
        if callee is None or (len(given), len(taken)) != (len(callee.parameters), len(callee.results)):
            raise self._damage(f"there is no function {name[:60]!r} with these parameters")
        if callee.body is None:
            return self._call_library(name, given)
        if name in self._callers or len(self._callers) > _DEEPEST_CALLS:
            raise Unsupported(f"recursion, as in {name}")
        origins = (self._statement.origin, *self._origins)
        frame = _Frame(self._source, self._routine, self._storage, (*self._callers, name), origins)
        inputs, outputs = (
            [pair for formal, text in zip(formals, actuals, strict=True) for pair in self._pass(frame, formal, text)]
            for formals, actuals in ((callee.parameters, given), (callee.results, taken))
        )
        for inner, outer in inputs:
            self._add("mov.b64", [inner, outer])
        frame.run(callee)
        for inner, outer in outputs:
            self._add("mov.b64", [outer, inner])
        return None

    def _pass(self, frame: "_Frame", formal: Declaration, text: str) -> list[tuple[Operand, Operand]]:
        """The callee's registers, each with the caller's. Both use the same memory for a `.param`."""
        if formal.space != "reg":
            if not isinstance(actual := self.names.find(text), Address):
                raise Unsupported("a register as the argument for a .param")
            frame.names.scopes[0][formal.name] = actual
            return []
        frame.names.declare(formal)
        inner, outer = frame.names.find(formal.name), self._operand(text, formal.type).parts
        if not isinstance(inner, Registers) or len(inner.numbers) != len(outer):
            raise self._damage(f"{text[:60]} does not fit the parameter {formal.name}")
        pairs = zip(inner.numbers, outer, strict=True)
        return [(Operand(Role.VALUES, [one]), Operand(Role.VALUES, [other])) for one, other in pairs]

    def _call_library(self, name: str, given: list[str]) -> None:
        if name == "__assertfail" and given:
            self._add("sf.assertion", [self._operand(f"[{given[0]}]", "")])
        elif name != "vprintf":
            raise Unsupported(f"the device function {name}")

    def _operand(self, text: str, type: str) -> Operand:
        if isinstance(named := self.names.find(text), Registers):
            return Operand(Role.PREDICATE if named.is_predicate else Role.VALUES, named.numbers)
        if text.startswith("[") and text.endswith("]"):
            base, _, coordinates = text[1:-1].partition(",")
            parts, offset = self._sum(base.strip(), "")
            more = self._operand(coordinates.strip(), "s32").parts if coordinates else []
            return Operand(Role.ADDRESS, [parts[0], self._routine.constant(offset), *more])
        parts = []
        for term in re.split("[,|]", text[1:-1] if text.startswith("{") and text.endswith("}") else text):
            own, offset = self._sum(term.strip(), type)
            parts += [self._computed("add.u64", own[0], self._routine.constant(offset))] if offset else own
        return Operand(Role.VALUES, parts)

    def _computed(self, opcode: str, *parts: int) -> int:
        result = self._routine.register()
        self._add(opcode, [Operand(Role.VALUES, [part]) for part in (result, *parts)])
        return result

    def _sum(self, text: str, type: str) -> tuple[list[int], int]:
        """The parts of a term, and what is added to it."""
        if (bits := literal_bits(text, type)) is not None:
            return [self._routine.constant(bits)], 0
        if text == "_":
            return [self._routine.register()], 0
        term = _TERM.fullmatch(text)
        if not term or (offset := literal_bits(term[4] or term[5] or "0", "")) is None:
            if re.fullmatch(r"[\w\s()+*/<>&|^~-]*[*/<>&^~()][\w\s()+*/<>&|^~-]*", text[:200]):
                raise Unsupported(f"constant expressions such as {text[:60]}")
            raise self._damage(f"cannot read the operand {text[:60]!r}")
        parts = self._named(term[2], term[3])
        return [self._computed("not.pred", parts[0])] if term[1] else parts, offset & WORD

    def _named(self, name: str, component: str | None) -> list[int]:
        named = self.names.find(name) or self._source.variables.get(name) or _RESERVED.get(name)
        if isinstance(named, Registers):
            if component and _COMPONENTS.get(component, 4) >= len(named.numbers):
                raise self._damage(f"{name} has no part .{component}")
            return [named.numbers[_COMPONENTS[component]]] if component else named.numbers
        if isinstance(named, Declaration):
            if named.space == "shared" and named.is_extern and not named.size:
                return [self._storage.dynamic_shared()]
            named = self._storage.address_of(named)
        if isinstance(named, Address):
            return [self._routine.constant(named.address)]
        if name in self._source.functions:
            raise Unsupported("the address of a function")
        if named is None and re.fullmatch(r"%[a-z_]{3,}\d*", name):
            return [self._computed(f"sf.special.{name[1:]}" + (f".{component}" if component else ""))]
        raise self._damage(f"{name[:60]} is not declared")
