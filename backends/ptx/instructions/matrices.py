"""Matrices whose elements are spread over a warp. Lanes come in groups of four, and each group holds part of a row."""

from stridefuzz.backends.ptx.instructions.form import Effect, Flow, Form, Misfit, Part, defines
from stridefuzz.backends.ptx.instructions.types import Type
from stridefuzz.backends.ptx.routine import Role

_FACTORS = ("f16", "bf16", "tf32", "f64", "e4m3", "e5m2", "u8", "s8", "u4", "s4")
_SUMS = ("f32", "f16", "s32", "f64")
_ALL_LANES = "for (int lane = 0; lane < LANES; lane++)"
_WHOLE_WARP = (
    "if (lanes != ~0u)\n"
    '    ptx_stop(ACCESS(0), __builtin_ctz(lanes), PROMISE, "a matrix instruction needs all 32 threads of its warp");\n'
)


def _together(form: Form, code: str, **facts: bool) -> Effect:
    form.need("sync")
    form.need("aligned")
    return Effect(_WHOLE_WARP + code, flow=Flow.MEETING, **facts)


def _pair(tile: int, *, is_transposed: bool) -> list[str]:
    """The two elements of an 8 x 8 tile that a lane holds."""
    rows, columns = ["lane / 4"] * 2, ["lane % 4 * 2", "lane % 4 * 2 + 1"]
    pairs = zip(columns, rows, strict=True) if is_transposed else zip(rows, columns, strict=True)
    return [f"tiles[{8 * tile} + {row}][{column}]" for row, column in pairs]


def _spread(words: list[str], *, is_transposed: bool) -> str:
    pairs = ((word, _pair(tile, is_transposed=is_transposed)) for tile, word in enumerate(words))
    return f"{_ALL_LANES} {{ {' '.join(f'{word} = {low} | (u32){high} << 16;' for word, (low, high) in pairs)} }}"


def _gathered(words: list[str], *, is_transposed: bool) -> str:
    pairs = ((word, _pair(tile, is_transposed=is_transposed)) for tile, word in enumerate(words))
    return f"{_ALL_LANES} {{ {' '.join(f'{low} = {word}; {high} = {word} >> 16;' for word, (low, high) in pairs)} }}"


@defines("ldmatrix", "stmatrix")
def _move_tiles(form: Form) -> Effect:
    form.need("m8n8")
    form.type(("b16",))
    (count,), is_transposed, is_load = form.match("x([124])"), bool(form.take("trans")), form.name == "ldmatrix"
    registers, rows = form.operands(2)[:: 1 if is_load else -1]
    address = rows.address(form.space("shared"))
    code = f"u16 tiles[LANES][8]; u64 addresses[LANES]; {_ALL_LANES} addresses[lane] = {address};\n"
    move = f"ptx_{'load' if is_load else 'store'}(ACCESS(0), ones({8 * count}), addresses, sizeof *tiles, tiles);\n"
    # The whole warp makes each access, whichever lane gives its address.
    move += "ptx_synchronise_warp(warp);\n"
    if is_load:
        return _together(form, code + move + _spread(registers.words(count), is_transposed=is_transposed))
    return _together(form, code + _gathered(registers.words(count), is_transposed=is_transposed) + move, writes=False)


@defines("movmatrix")
def _transpose_tile(form: Form) -> Effect:
    for name in ("m8n8", "trans", "b16"):
        form.need(name)
    target, source = (each.words(1) for each in form.operands(2))
    return _together(
        form, f"u16 tiles[8][8]; {_gathered(source, is_transposed=False)} {_spread(target, is_transposed=True)}"
    )


def _per_register(type: Type) -> int:
    return max(32 // type.bits, 1)


def _factor(matrix: str, operand: Part, type: Type, rows: int, depth: int) -> str:
    """Fills `matrix[row][k]` from registers, which go down the rows in eights and then along k."""
    each, eights = _per_register(type), rows // 8
    if depth % (4 * each):
        raise Misfit
    places = [
        f"{matrix}[lane / 4 + {at % eights * 8}][lane % 4 * {each} + {at // eights * 4 * each + element}]"
        f" = {type.value(word, element)};"
        for at, word in enumerate(operand.words(rows * depth // 32 // each))
        for element in range(each)
    ]
    return f"f64 {matrix}[{rows}][{depth}]; {_ALL_LANES} {{ {' '.join(places)} }}\n"


def _products(
    form: Form, shape: tuple[int, ...], operands: tuple[Part, Part], types: tuple[Type, Type], keeps: str
) -> str:
    """Sets the first operand to `a` times `b`, plus the second if `keeps`. Each sum is rounded once."""
    (rows, columns, depth), (result, addend) = shape, types
    count = rows * columns // 32
    targets, addends = (each.words(count // _per_register(type)) for each, type in zip(operands, types, strict=True))
    finish = "(s64)MAX(MIN({}, INT32_MAX), INT32_MIN)" if result.name == "s32" and form.take("satfinite") else "(s64){}"
    olds = (addend.value(word, element) for word in addends for element in range(_per_register(addend)))
    sums = [result.bits_of((finish if result.name == "s32" else "{}").format(f"sums[{at}]")) for at in range(count)]
    each = _per_register(result)
    stores = " ".join(f"{word} = {result.packed(sums[at * each :][:each])};" for at, word in enumerate(targets))
    return (
        f"{_ALL_LANES} {{\nf64 sums[] = {{{', '.join(olds)}}};\n"
        f"for (int at = 0; at < {count}; at++) {{\n"
        f"int row = lane / 4 + at / 2 % {rows // 8} * 8, column = at / {rows // 4} * 8 + lane % 4 * 2 + at % 2;\n"
        f"f64 parts[4] = {{{keeps} ? sums[at] : 0}};\n"
        f"for (int k = 0; k < {depth}; k += 4) for (int part = 0; part < 4; part++)\n"
        "    parts[part] += a[row][k + part] * b[column][k + part];\n"
        f"sums[at] = parts[0] + parts[1] + parts[2] + parts[3];\n}}\n{stores}\n}}"
    )


@defines("mma")
def _multiply(form: Form) -> Effect:
    rows, columns, depth = shape = form.match(r"m(8|16)n(8)k(4|8|16|32|64)")
    form.need("row")
    form.need("col")
    result, left, right, addend = (form.type(allowed) for allowed in (_SUMS, _FACTORS, _FACTORS, _SUMS))
    if result.name == "f64":
        form.take("rn")
    d, a, b, c = form.operands(4)
    code = _factor("a", a, left, rows, depth) + _factor("b", b, right, columns, depth)
    return _together(form, code + _products(form, shape, (d, c), (result, addend), "1"), is_approximate=result.is_float)


def _described(matrix: str, descriptor: Part, type: Type, first_row: str, rows: int, is_transposed: str) -> str:
    depth = 256 // type.bits
    return (
        f"f64 {matrix}[{rows}][{depth}];\n{{ u{type.bits} bits[{rows}][{depth}]; int lane = 0;\n"
        f"ptx_read_matrix(access, {descriptor.word}, {is_transposed}, {first_row}, {rows}, (void *)bits);\n"
        f"for (int row = 0; row < {rows}; row++) for (int k = 0; k < {depth}; k++)\n"
        f"    {matrix}[row][k] = {type.value('bits[row][k]')}; }}\n"
    )


@defines("wgmma")
def _multiply_in_warpgroup(form: Form) -> Effect:
    """Each of four warps computes 16 rows. Registers change at once; shared memory counts as read until the wait."""
    way = form.need("fence", "commit_group", "wait_group", "mma_async")
    if way == "wait_group":
        form.need("sync")
        form.need("aligned")
        # A warp that has waited knows that the work of the whole group is done.
        code = (
            f"int lane = __builtin_ctz(lanes); ptx_wait(warp, MATRIX_READS, lanes, {form.operands(1)[0].word});\n"
            "ptx_come_to_barrier(ACCESS(0), lanes, BARRIERS + warp->number / 4, 4 * LANES, 0);"
        )
        return Effect(code, writes=False, flow=Flow.BARRIER)
    if way != "mma_async":
        return _together(form, "ptx_commit(warp, MATRIX_READS, lanes);" * (way == "commit_group"), writes=False)
    columns, depth = form.match(r"m64n(\d{1,3})k(8|16|32)")
    result, left, right = form.type(_SUMS[:3]), form.type(_FACTORS), form.type(_FACTORS)
    d, a, b, keeps, *immediates = form.operands(*range(4, 9))
    is_described = len(a.arrays) == 1 and a.role is not Role.ADDRESS
    transposes = (1 + is_described) * (left.bits == 16)
    if columns % 8 or not columns or {left.bits * depth, right.bits * depth} != {256}:
        raise Misfit
    if left.bits not in (8, 16, 32) or len(immediates) != 2 * left.is_float + transposes:
        raise Misfit
    *_, transposes_a, transposes_b = ["0", "0", *(f"({each.word} & 1)" for each in immediates[2:])]
    code = "Access *access = ACCESS(0); ptx_begin_flight(access, MATRIX_READS, lanes);\n"
    code += (
        _described("a", a, left, "warp->number % 4 * 16", 16, transposes_a)
        if is_described
        else _factor("a", a, left, 16, depth)
    )
    code += _described("b", b, right, "0", columns, transposes_b)
    if left.is_float:
        scale = " * ".join(f"(s32){each.word}" for each in immediates[:2])
        code += f"for (int lane = 0; lane < 16; lane++) for (int k = 0; k < {depth}; k++) a[lane][k] *= {scale};\n"
    code += _products(form, (16, columns, depth), (d, d), (result, result), f"{keeps.word} & 1")
    return _together(form, code, accumulates=True, is_approximate=result.is_float)
