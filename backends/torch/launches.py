"""Takes the place of Triton's launcher, and runs each launch on the PTX engine."""

import copy
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from stridefuzz.backends.gpu.grid import as_sizes
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.torch.device import Launches
from stridefuzz.backends.torch.placing import home_of
from stridefuzz.backends.torch.storages import address_of
from stridefuzz.backends.triton.compiled import Build, OnEngine
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch
from stridefuzz.oracles.case.errors import BadInput

#: Runs the native `void entry(void *arguments)`, once the function before it has given the kernel its parameters.
Start = Callable[[Callable[[], None], int, bytes], None]


class HostTensor(Exception):
    """A kernel was given memory that a GPU cannot reach."""


class Launcher:
    def __init__(self, start: Start) -> None:
        self.engine, self.start = OnEngine(adds_checks=True), start
        self.launches = Launches()
        #: Whether to take the builds that check a kernel's hints and assertions, and whether any kernel has had one.
        self.checks_claims = self.has_claims = False
        JITFunction.run = lambda kernel, *arguments, **keywords: self._run(kernel, *arguments, **keywords)

    def _run(self, kernel: Any, /, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> "CompiledKernel":
        for hook in kernel.pre_run_hooks:
            hook(*arguments, **keywords)
        names = kernel.arg_names
        with torch.DisableTorchFunction():
            values = dict(zip(names, arguments, strict=False)) | keywords
            if len(values) < len(arguments) + len(keywords):
                kernel.signature.bind_partial(*arguments, **{key: None for key in keywords if key in names})
            try:
                if kernel.is_gluon():
                    raise Unsupported(f"Gluon, in which {kernel.__name__} is written")
                builds, kinds, bound = self.engine.variant(TritonLaunch(kernel, (), values))
            except Unsupported as error:
                self.launches.lacks.append(str(error))
                raise
            except DoesNotCompile as failure:
                # Libraries catch Triton's own exceptions.
                raise (failure.__cause__ or failure).with_traceback(None) from None
        compiled = CompiledKernel(self, kernel, builds, kinds)
        if not warmup:
            compiled.launch(grid(dict(zip(names, bound, strict=True))) if callable(grid) else grid, bound)
        return compiled


class CompiledKernel:
    """As much of Triton's class as libraries use to size a grid, or to launch again with less overhead."""

    n_regs, n_spills = 32, 0

    def __init__(self, launcher: Launcher, kernel: Any, builds: list[Build], kinds: list[Any]) -> None:
        self._launcher, self._kernel, self._builds, self._kinds = launcher, kernel, builds, kinds

    @property
    def name(self) -> str:
        return self._kernel.__name__

    @property
    def metadata(self) -> SimpleNamespace:
        plain = self._builds[0]
        return SimpleNamespace(name=self.name, shared=plain.shared, num_warps=plain.threads // 32)

    def _init_handles(self) -> None:
        """There is nothing to load."""

    def __getitem__(self, grid: Sequence[int]) -> Callable[..., None]:
        return lambda *arguments, stream=None: self.launch(grid, arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise Unsupported(f"the attribute {name!r} of a compiled Triton kernel")

    def launch(self, grid: Any, values: Sequence[Any]) -> None:
        try:
            launcher, sizes = self._launcher, as_sizes(tuple(grid)[:3], f"the grid of {self.name}")
        except BadInput as error:
            # The function has worked it out, and not the user.
            raise TypeError(str(error)) from None
        if len(values) != len(self._kinds):
            raise TypeError(f"the compiled kernel {self.name} takes {len(self._kinds)} arguments, not {len(values)}")
        launcher.launches.count += 1
        launcher.has_claims |= len(self._builds) > 1
        if all(sizes):
            with torch.DisableTorchFunction():
                words = list(map(self._for_engine, self._kernel.arg_names, values))
            build = self._builds[-1 if launcher.checks_claims else 0]
            launcher.start(*launcher.engine.prepared(build, sizes, self._kinds, words))

    def _for_engine(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if home_of(value) == "host" and value.numel():
                raise HostTensor(f"{self.name} is given a CPU tensor as {name}, which a GPU cannot reach")
            return address_of(value, name)
        if isinstance(value, tuple):
            return tuple(self._for_engine(name, each) for each in value)
        # What `triton.reinterpret` gives has a base too.
        if isinstance(base := getattr(value, "base", None), torch.Tensor):
            address = self._for_engine(name, base)
            if not isinstance(value, TensorDescriptor):
                return address
            value = copy.copy(value)
            value.base = SimpleNamespace(data_ptr=lambda: address, dtype=base.dtype)
        return value
