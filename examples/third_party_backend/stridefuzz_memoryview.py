"""A whole backend: it fuzzes CPython's assignment between strided memoryviews, in the copy family."""

import platform

from stridefuzz.api.backend import (
    BadInput,
    Buffer,
    Case,
    Copy,
    CopyBlame,
    CopyMeaning,
    Direct,
    Draw,
    Expectation,
    Generator,
    GuardedMemory,
    Kind,
    Layout,
    Outcome,
    Setup,
    Target,
    Traits,
    View,
    draw_strides,
    draw_view,
    layout_class,
)

FORMATS = {"u32": "I", "u8": "B", "u16": "H", "u64": "Q"}


class Slices(Generator[str]):
    shapes, placements = 64, 2

    def kernel(self, draw: Draw) -> str:
        return draw.choice(list(FORMATS))

    def case(self, draw: Draw, kernel: str) -> Case:
        count, views, buffers = draw.size(1, 1000), [], []
        for name, role in (("src", "input"), ("dst", "output")):
            (stride,) = draw_strides(draw, [count], negative=True, broadcast=False)
            view, length = draw_view(draw, name, Layout(count, stride))
            views.append(view)
            buffers.append(Buffer(name, kernel, length, role))
        return Case(Copy(*views), tuple(buffers))

    def traits(self, case: Case) -> Traits:
        src, dst = case.op.src.layout, case.op.dst.layout
        return Traits(case.buffers[0].dtype, 1, layout_class(src, dst), src.size)

    def admit(self, case: Case) -> None:
        plain = all(
            isinstance(view.layout.shape, int) and not view.layout.swizzle for view in (case.op.src, case.op.dst)
        )
        if not plain or case.op.predicate or case.buffers[0].dtype not in FORMATS:
            raise BadInput("memoryview copies one strided run of unsigned integers")


class MemoryViews(Direct[Copy]):
    def __init__(self, fault: str | None) -> None:
        self._fault = fault

    def run(self, built: None, case: Case, setup: Setup) -> Outcome:
        memory = GuardedMemory(case, setup)
        src, dst = (memory.array(slot).data.cast(FORMATS[case.buffers[0].dtype]) for slot in (0, 1))
        read, written = self._slices(case)
        return memory.watch(lambda: dst.__setitem__(written, src[read]))

    def reproducer(self, case: Case, expectation: Expectation) -> dict[str, str]:
        (read, written), code = self._slices(case), FORMATS[case.buffers[0].dtype]
        lines = [f"{name} = bytearray({content!r})" for name, content in expectation.initial.items()]
        lines.append(f"memoryview(dst).cast({code!r})[{written}] = memoryview(src).cast({code!r})[{read}]")
        return {"repro.py": "\n".join([*lines, f"assert dst == {expectation.images['dst'].expected!r}", ""])}

    def versions(self) -> dict[str, str]:
        return {"python": platform.python_version()}

    def _slices(self, case: Case) -> tuple[slice, slice]:
        src = case.op.src
        return _slice(_forwards(src) if self._fault else src), _slice(case.op.dst)


def _slice(view: View) -> slice:
    stop = view.offset + view.layout.shape * view.layout.stride
    return slice(view.offset, stop if stop >= 0 else None, view.layout.stride)


def _forwards(view: View) -> View:
    """The planted fault."""
    return View(view.buffer, Layout(view.layout.shape, abs(view.layout.stride)), view.offset + view.layout.reach()[0])


TARGET = Target(
    description="CPython's assignment between strided memoryviews",
    family=Copy,
    generator=Slices(),
    meaning=CopyMeaning(),
    blame=CopyBlame(),
    backend=MemoryViews,
    blind_to=(Kind.PROMISE, Kind.ACCEPTED),
    faults={"sign": "A negative source stride is walked forwards (mismatch)."},
)
