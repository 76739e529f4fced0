# mypy: ignore-errors
# ruff: noqa: F821
"""Calls a function with stock torch and Triton. Reproducers hold a copy of what follows, after those of its helpers."""

import contextlib
import functools
import sys

import numpy as np
import torch
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction


def interpret_launches():
    """Unlike under TRITON_INTERPRET, kernels keep their class, which libraries look for."""
    interpreted = functools.cache(lambda function: interpreter.InterpretedFunction(function))

    class Compiled:
        def __init__(self, kernel):
            self.kernel = interpreted(kernel.fn)

        def __getitem__(self, grid):
            return self.kernel[grid]

    def run(kernel, *arguments, **keywords):
        interpreted(kernel.fn).run(*arguments, **keywords)
        return Compiled(kernel)

    JITFunction.run = run
    JITFunction.__call__ = lambda kernel, *arguments, **keywords: interpreted(kernel.fn)(*arguments, **keywords)
    JITFunction.__get__ = lambda kernel, tensor, _: kernel if tensor is None else functools.partial(kernel, tensor)


class Machine:
    """A GPU with --gpu. Without, a mock one with Triton's interpreter."""

    def __init__(self, buffers, configuration, is_first_call):
        self.is_real, self._copies, self._readable = "--gpu" in sys.argv, {}, []
        self._buffers = buffers
        tuning = Tuning()
        tuning.number, tuning.is_first_call = configuration, is_first_call
        self.scope = contextlib.nullcontext() if self.is_real else Placing()
        if self.is_real:
            # This also fills empty tensors, with NaNs or the largest integer.
            torch.use_deterministic_algorithms(True, warn_only=True)
        else:
            answer_as_a_card()
            run_cuda_operators(self.scope)
            interpret_launches()
            check_accesses(buffers, self._readable)

    def tensor(self, view):
        """For a numpy view of a guarded buffer."""
        address, width = view.ctypes.data, view.itemsize
        if not self.is_real:
            starts = sum(np.ix_(*(np.arange(n) * step for n, step in zip(view.shape, view.strides, strict=True))))
            starts = np.unique(address + starts)
            for run in np.split(starts, np.flatnonzero(np.diff(starts) > width) + 1) if view.size else ():
                self._readable.append((run[0], run[-1] + width))
            return as_tensor(view)
        buffer = next(each for each in self._buffers.values() if 0 <= address - each.seen.ctypes.data <= each.seen.size)
        if buffer not in self._copies:
            copy = self._copies[buffer] = torch.empty(buffer.seen.size, dtype=torch.uint8, device="cuda")
            for stored, at, length in buffer.pieces:
                copy[at : at + length] = torch.from_numpy(buffer.memory[stored : stored + length])
        start, strides = (address - buffer.seen.ctypes.data) // width, [stride // width for stride in view.strides]
        tensor = torch.empty(0, dtype=torch_type(view.dtype), device="cuda")
        return tensor.set_(self._copies[buffer].untyped_storage(), start, view.shape, strides)

    def finish(self, returned, forms):
        """Puts the arguments and the results where they are compared."""
        for buffer, copy in self._copies.items():
            for stored, at, length in buffer.pieces:
                buffer.memory[stored : stored + length] = copy[at : at + length].cpu().numpy()
        for name, form in forms.items():
            array = as_array(leaves(returned)[name])
            if (array.dtype.name, array.shape) != form:
                sys.exit(f"{name} is {array.dtype.name} {array.shape}, expected {form[0]} {form[1]}")
            self._buffers[name].fill(array.tobytes())
