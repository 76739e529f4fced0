"""Works out how a case calls a CUDA function, from what the user has given `sf.CUDA`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from stridefuzz.backends.call.c.signature import Signature
from stridefuzz.backends.call.cuda.parameters import parameter_bytes
from stridefuzz.backends.call.cuda.programs import CudaCall
from stridefuzz.backends.call.cuda.structs import Structs
from stridefuzz.backends.gpu.grid import OfLaunch, as_sizes
from stridefuzz.backends.gpu.tensor import PlacedBuffers, Tensor
from stridefuzz.backends.user_code import blame_user
from stridefuzz.oracles.case.arguments import value_of
from stridefuzz.oracles.case.call import Call, Real
from stridefuzz.oracles.case.model import Case


@dataclass(frozen=True)
class Launcher:
    #: The grid, the block and the bytes of dynamic shared memory. A host function has none.
    sizes: tuple[OfLaunch, OfLaunch, OfLaunch] | None
    arguments: OfLaunch | None
    #: The names of the kernel's parameters, if those are known, and then the reference's names for the arguments.
    names: Callable[[Call], list[list[str]]]

    @property
    def has_grid(self) -> bool:
        return self.sizes is not None

    def call(self, signature: Signature, case: Case[Call], memory: PlacedBuffers, structs: Structs) -> CudaCall:
        call, tensor = case.op, partial(Tensor, case, memory)
        *own, references = self.names(call)
        drawn = call.in_order(call.arguments, own[0] if own else ())
        arguments = [value_of(each, tensor) for each in drawn]
        values = {name: value for names in own for name, value in zip(names, arguments, strict=True)}
        values |= zip(call.in_order(references, own[0] if own else ()), arguments, strict=True)
        values |= call.defines
        # A drawn float knows its dtype, by which it may be passed as its bits.
        given = [each if isinstance(each, Real) else value for each, value in zip(drawn, arguments, strict=True)]
        blocks = [] if self.arguments else structs.pack(call, drawn, given, signature, tensor)
        with blame_user(f"{signature.symbol} cannot be launched"):
            if self.arguments:
                given = list(self.arguments(arguments, values))
            if not self.sizes:
                return CudaCall(parameter_bytes(signature, given), blocks=blocks)
            grid, block, shared = (each(arguments, values) for each in self.sizes)
            sizes = as_sizes(grid), as_sizes(block, "a block"), as_sizes([shared], "shared")[0]
            return CudaCall(parameter_bytes(signature, given), *sizes, blocks)
