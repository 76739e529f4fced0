"""The stock commands at the head of a `repro.mlir`, which run as they stand."""

import shlex
from collections.abc import Iterator, Sequence

import ml_dtypes
import numpy as np
from msgspec import Struct

from stridefuzz.backends.mlir import element
from stridefuzz.backends.program.iree.emit import port_dtype
from stridefuzz.backends.program.running import Port, Ports
from stridefuzz.backends.reproducer import short
from stridefuzz.oracles.case.exchange import Expectation, Image
from stridefuzz.oracles.case.model import Case

_MOST_PRINTED = 512
_WRITE_INPUTS = """python3 -c 'import repro; [b.content.tofile(f"{n}.bin") for n, b in repro.make_buffers().items()]'"""
#: Runs the comments at the head of the file.
RUN_HEAD = """sh -ec "$(sed -n '/^\\/\\//!q; s|^// ||p' repro.mlir)\""""


class Module(Struct, frozen=True):
    source: str
    function: str
    flags: Sequence[str]

    @property
    def compile(self) -> str:
        return shlex.join(["iree-compile", "repro.mlir", "-o", "repro.vmfb", *self.flags])

    def run(self, options: Sequence[str]) -> str:
        words = ["iree-run-module", "--device=local-sync", "--module=repro.vmfb", f"--function={self.function}"]
        return shlex.join([*words, *options])


class Commands:
    def __init__(self, case: Case, expectation: Expectation, module: Module, ports: Ports, *, in_place: bool) -> None:
        self._case, self._expectation, self._module, self._ports = case, expectation, module, ports
        self._results = [case.buffers[port.slot].name for port in ports.results]
        self._stores = self._results if in_place else []

    @property
    def on_files(self) -> str:
        """Reads each buffer from NAME.bin, and writes each result to NAME.actual."""
        return self._module.run([*self._inputs({}), *(f"--output=@{name}.actual" for name in self._results)])

    def with_head(self, *, compares: bool = True) -> str:
        """The module, under commands that make its inputs, compile it, run it and compare its results."""
        lines = "\n".join(self._lines(compares)).splitlines()
        return "".join(f"// {line}\n" for line in lines) + self._module.source

    @property
    def stands_alone(self) -> bool:
        return all(buffer.nbytes <= _MOST_PRINTED or self._literal_of(buffer.name) for buffer in self._case.buffers)

    def _lines(self, compares: bool) -> Iterator[str]:
        expectation, ports = self._expectation, self._ports
        inputs = [self._case.buffers[port.slot].name for port in ports.arguments if isinstance(port, Port)]
        literals = {name: text for name in inputs if (text := self._literal_of(name))}
        unwritten = [name for name in (*inputs, *self._stores) if name not in literals]
        if any(len(expectation.initial[name]) > _MOST_PRINTED for name in unwritten):
            yield _WRITE_INPUTS
        else:
            yield from (f"{_printing(expectation.initial[name])} > {name}.bin" for name in unwritten)
        yield self._module.compile
        options = self._inputs(literals)
        expected = list(map(self._literal_of, self._results))
        if not compares:
            yield self._module.run(options)
        elif all(expected):
            kinds = {self._case.buffer(name).dtype for name in self._results} & {"f16", "bf16", "f32", "f64"}
            options += [
                f"--expected_output={self._type(port)}={text}"
                for port, text in zip(ports.results, expected, strict=True)
            ]
            yield self._module.run([*options, *(f"--expected_{kind}_threshold=0" for kind in sorted(kinds))])
        else:
            yield self._module.run([*options, *(f"--output=@{name}.actual" for name in self._results)])
            for name in self._results:
                if len(content := expectation.images[name].expected) <= _MOST_PRINTED:
                    yield f"{_printing(content)} | cmp -l - {name}.actual"

    def _inputs(self, literals: dict[str, str]) -> list[str]:
        options = []
        for port in self._ports.arguments:
            if isinstance(port, Port):
                name = self._case.buffers[port.slot].name
                options.append(f"--input={self._type(port)}={literals.get(name, f'@{name}.bin')}")
            else:
                options.append(f"--input={port}")
        return options + [f"--input=&{self._case.buffer(name).nbytes}xi8=@{name}.bin" for name in self._stores]

    def _type(self, port: Port) -> str:
        return "".join(f"{size}x" for size in port.shape) + element(port_dtype(self._case.buffers[port.slot].dtype))

    def _literal_of(self, name: str) -> str:
        image = self._expectation.images[name]
        return _literal(image) if 0 < self._case.buffer(name).length <= _MOST_PRINTED else ""


def _literal(image: Image) -> str:
    """Empty unless the tools read it to the very bits."""
    dtype, patterns = image.dtype, image.dtype.unpack(image.expected)
    if not dtype.is_float:
        return ",".join(map(str, patterns.view(f"i{dtype.bits // 8}"))) if dtype.bits >= 8 else ""
    values = dtype.numbers(patterns)
    is_subnormal = (values != 0) & (abs(values) < float(ml_dtypes.finfo(dtype.numpy).smallest_normal))
    if dtype.bits < 16 or is_subnormal.any() or short.has_exact_nan(image, patterns) or np.isinf(values).any():
        return ""
    return ",".join(repr(each).removesuffix(".0") for each in values.tolist())


def _printing(content: bytes) -> str:
    return "printf '" + "".join(f"\\{byte:o}" for byte in content) + "'"
