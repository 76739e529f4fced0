"""Writes the C for a copy kernel."""

from textwrap import indent

from stridefuzz.backends.c.plan import Plan
from stridefuzz.oracles.case.layout import Swizzle

# Headers would take longer to read than a batch of kernels takes to compile.
PRELUDE = """\
typedef __INT64_TYPE__ int64_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
void sf_broken_promise(const char *text, int64_t promised, int64_t actual, const char *file, int line);

/* As on an accelerator, an aligned access ignores the low bits of its address. */
static inline void *aligned(const void *address, uintptr_t bytes)
{
    if ((uintptr_t)address % bytes)
        sf_broken_promise("an access promises %d-byte alignment, but its address is %d past that",
                          bytes, (uintptr_t)address % bytes, 0, 0);
    return (void *)((uintptr_t)address & -bytes);
}
"""


def kernel_source(name: str, plan: Plan) -> str:
    """Defines `void name(const int64_t *arguments)`.

    The arguments are the addresses of dst, src, the stage and the predicate; the offsets of dst and src; the
    predicate's length; and then the sizes, the strides of dst and the strides of src.
    """
    kernel, rank = plan.kernel, plan.kernel.rank
    element = f"uint{max(kernel.bits, 8)}_t"
    has_rows = not (kernel.predicated or kernel.src_swizzle or kernel.dst_swizzle)
    lines = [
        f"{element} *dst = ({element} *)arguments[0];",
        f"const {element} *src = (const {element} *)arguments[1];",
        *([f"volatile {element} *stage = ({element} *)arguments[2];"] if kernel.knobs.staged else []),
        *(["const char *predicate = (const char *)arguments[3];"] if kernel.predicated else []),
        f"const int64_t *size = arguments + 7, *dst_stride = size + {rank}, *src_stride = dst_stride + {rank};",
        *(["int64_t index = 0;"] if kernel.predicated else []),
        *filter(None, [plan.prologue]),
    ]
    starts = [
        f"int64_t {side}_row = {' + '.join(f'i{mode} * {side}_stride[{mode}]' for mode in range(1, rank)) or 0};"
        for side in ("dst", "src")
    ]
    body = "\n".join([*starts, "int64_t first = 0;", *([_contiguous(name, plan)] if has_rows else []), _strided(plan)])
    for mode in range(1, rank):
        body = _block(f"for (int64_t i{mode} = 0; i{mode} < size[{mode}]; i{mode}++)", body)
    function = f"void {name}(const int64_t *arguments)\n{{\n{indent(chr(10).join([*lines, body]), '    ')}\n}}\n"
    return f"{_row_function(name, plan)}\n{function}" if has_rows else function


def _block(head: str, body: str) -> str:
    return f"{head} {{\n{indent(body, '    ')}\n}}"


def _contiguous(name: str, plan: Plan) -> str:
    places = "int64_t to = arguments[4] + dst_row, from = arguments[5] + src_row;"
    if plan.kernel.bits > 4:
        call = f"{name}_row((uint8_t *)(dst + to), (const uint8_t *)(src + from), size[0]);\nfirst = size[0];"
        return _block(f"if ({plan.is_contiguous})", f"{places}\n{call}")
    call = f"{name}_row(dst + to / 2, src + from / 2, size[0] / 2);\nfirst = size[0] & ~1;"
    return _block(f"if ({plan.is_contiguous})", f"{places}\n{_block('if (to % 2 == 0 && from % 2 == 0)', call)}")


def _swizzled(variable: str, swizzle: Swizzle | None) -> list[str]:
    if swizzle is None:
        return []
    mask = (1 << swizzle.bits) - 1 << swizzle.base + swizzle.shift
    return [f"{variable} ^= ({variable} & {mask:#x}) >> {swizzle.shift};"]


def _strided(plan: Plan) -> str:
    kernel = plan.kernel
    lines = [
        *(["if (predicate[index++ % arguments[6]] == '0')\n    continue;"] if kernel.predicated else []),
        "int64_t to = dst_row + i * dst_stride[0], from = src_row + i * src_stride[0];",
        *_swizzled("to", kernel.dst_swizzle),
        *_swizzled("from", kernel.src_swizzle),
        "to += arguments[4];",
        "from += arguments[5];",
        f"uint{max(kernel.bits, 8)}_t value = {'src[from]' if kernel.bits > 4 else 'src[from / 2] >> from % 2 * 4'};",
    ]
    if kernel.knobs.staged:
        lines += ["stage[i & 1] = value;", f"value = stage[{plan.stage_slot}];"]
    if kernel.bits > 4:
        lines.append(f"dst[to] = {plan.moved};")
    else:
        lines.append("dst[to / 2] = (dst[to / 2] & 0xf0 >> to % 2 * 4) | (value & 15) << to % 2 * 4;")
    return _block(f"for ({plan.row_counter} i = first; i < size[0]; i++)", "\n".join(lines))


def _move(size: int | str, at: str = "done") -> str:
    return f"__builtin_memcpy(dst + {at}, src + {at}, {size});"


def _main_loop(plan: Plan, load: str, store: str) -> str:
    moves = [
        f"*(vector *){store.format(f'dst + done + {step} * sizeof(vector)')} =\n"
        f"    *(const vector *){load.format(f'src + done + {step} * sizeof(vector)')};"
        for step in range(plan.kernel.knobs.unroll)
    ]
    return _block(f"for (; trips > 0; trips--, done += {len(moves)} * sizeof(vector))", "\n".join(moves))


def _row_function(name: str, plan: Plan) -> str:
    knobs, element = plan.kernel.knobs, plan.row_element
    width = max(knobs.vector, element)
    anywhere, on_boundary = "({})", "aligned({}, sizeof(vector))"
    lines = [
        f"typedef uint8_t vector __attribute__((vector_size({width}), aligned(1), may_alias));",
        f"int64_t bytes = count * {element}, done = 0;",
    ]
    loop = _main_loop(plan, anywhere, anywhere)
    if knobs.peel:
        peel = "for (; done < bytes && (uintptr_t)(dst + done) % sizeof(vector); done++)"
        lines.append(f"{peel}\n    dst[done] = src[done];")
        both = _block(f"if ({plan.source_is_aligned})", _main_loop(plan, on_boundary, on_boundary))
        loop = f"{both} {_block('else', _main_loop(plan, anywhere, on_boundary))}"
    promise = 'if (trips < 2)\n    sf_broken_promise("a loop promises at least %d trips, but runs %d", 2, trips, 0, 0);'
    lines += [
        f"int64_t trips = (bytes - done) / (int64_t)({knobs.unroll} * sizeof(vector));",
        _block(f"if ({plan.enters_main_loop})", f"{promise}\n{loop}"),
        f"for (; done + {width} <= bytes; done += {width})\n    {_move(width)}",
        f"int64_t end = {plan.tail_end};",
    ]
    if knobs.tail == "overlap":
        lines.append(_block(f"if (done < end && end >= {width})", f"{_move(width, f'end - {width}')}\ndone = end;"))
    if knobs.tail == "halving":
        for size in (size for size in (32, 16, 8, 4, 2) if size < width):
            lines.append(_block(f"if (done + {size} <= end)", f"{_move(size)}\ndone += {size};"))
    lines += ["for (; done < end; done++)\n    dst[done] = src[done];", *filter(None, [plan.after_row])]
    body = indent("\n".join(lines), "    ")
    return f"static void {name}_row(uint8_t *dst, const uint8_t *src, int64_t count)\n{{\n{body}\n}}\n"
