"""Checks the launches that a function of `sf.Python` makes on torch's CPU tensors, under TRITON_INTERPRET."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from msgspec.structs import replace
from triton.runtime.interpreter import InterpretedFunction

from stridefuzz.backends.call.python.backend import PythonBackend
from stridefuzz.backends.gpu.grid import as_sizes
from stridefuzz.backends.memory.permissions import permissions_of
from stridefuzz.backends.triton.decorated import Decorated
from stridefuzz.backends.triton.interpreter import RepairedInterpreter
from stridefuzz.backends.triton.launch import TritonLaunch
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Access, Incident, Kind, Outcome, Setup
from stridefuzz.oracles.case.model import Case

_interpreter, _decorated = cache(RepairedInterpreter), cache(Decorated)


class LaunchingPythonBackend(PythonBackend):
    """The stock interpreter would let a stray store into the heap, and gets bf16 wrong."""

    def run(self, built: None, case: Case[Call], setup: Setup) -> Outcome:
        with _checked_launches(case, setup) as events:
            outcome = super().run(built, case, setup)
        return replace(outcome, events=outcome.events + events, repeat=None)


@contextmanager
def _checked_launches(case: Case[Call], setup: Setup) -> Iterator[list[Access | Incident]]:
    stock, memory, events = InterpretedFunction.run, _interpreter().place(case, setup), list[Access | Incident]()

    def run(function: Any, /, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> None:
        values = dict(zip(function.arg_names, arguments, strict=False)) | keywords
        pointers = [each for each in values.values() if hasattr(each, "data_ptr") or hasattr(each, "base")]
        if warmup or not all(type(each).__module__.startswith("torch") for each in pointers):
            return stock(function, *arguments, grid=grid, warmup=warmup, **keywords)
        storages = [each.untyped_storage() for each in pointers]
        own = [(each.data_ptr(), each.nbytes()) for each in storages if not memory.locate(each.data_ptr())[0]]
        values = _decorated(function).values([], values)  # type: ignore[arg-type, assignment]
        launch = TritonLaunch(_decorated(function).function, as_sizes(grid(values) if callable(grid) else grid), values)
        events.extend(map(_in_words, _interpreter().run(launch, memory, permissions_of(case), own).events))
        return None

    InterpretedFunction.run = run
    try:
        yield events
    finally:
        InterpretedFunction.run = stock


def _in_words(event: Access | Incident) -> Access | Incident:
    if isinstance(event, Incident) or event.buffer:
        return event
    text = f"a {'write' if event.is_write else 'read'} of {event.size:,} bytes lies outside each tensor of its launch"
    return Incident(Kind.OVERRUN if event.is_write else Kind.OVERREAD, text, "", event.where, event.site)
