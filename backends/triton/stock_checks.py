# mypy: ignore-errors
# ruff: noqa: F821
"""Checks accesses on the stock interpreter. Reproducers hold a copy of what follows, after that of tensors.py."""

import numpy as np
import torch
from triton.runtime import interpreter


def check_accesses(buffers, readable):
    """Has the interpreter end at an access outside a launch's tensors. Of the buffers, only `readable` ranges count."""
    builder, launch, ranges = interpreter.InterpreterBuilder, interpreter.GridExecutor.__call__, []

    def is_buffer(storage):
        return any(0 <= storage.data_ptr() - each.seen.ctypes.data <= each.seen.size for each in buffers.values())

    def checked_launch(self, *arguments, **keywords):
        given = [getattr(each, "base", each) for each in leaves([arguments, keywords]).values()]
        storages = [each.untyped_storage() for each in given if torch.is_tensor(each)]
        spans = [(each.data_ptr(), each.data_ptr() + each.nbytes()) for each in storages if not is_buffer(each)]
        ranges[:] = readable + spans
        with torch.DisableTorchFunction():
            return launch(self, *arguments, **keywords)

    def checked(method, verb, mask_at):
        def access(self, *arguments, **keywords):
            pointers = next(each for each in arguments if hasattr(each, "data")).data
            lanes = pointers[np.broadcast_to(arguments[mask_at].data, pointers.shape).astype(bool)].astype(np.int64)
            for start, stop in ranges:
                lanes = lanes[(lanes < start) | (lanes >= stop)]
            if lanes.size:
                print(f"program {self.grid_idx} {verb} {lanes.size} elements that are no part of any tensor")
                raise SystemExit(1)
            return method(self, *arguments, **keywords)

        return access

    interpreter.GridExecutor.__call__ = checked_launch
    # It would copy each whole storage to the host and back, where they are already.
    interpreter.GridExecutor._init_args_hst = lambda self, arguments, keywords: (arguments, keywords)
    interpreter.GridExecutor._restore_args_dev = lambda *arguments: None
    builder.create_masked_load = checked(builder.create_masked_load, "loads", 1)
    builder.create_masked_store = checked(builder.create_masked_store, "stores to", 2)
    builder.create_atomic_rmw = checked(builder.create_atomic_rmw, "updates", 3)
