"""The parts that a case passes through, each of which a planted fault may replace."""

from collections.abc import Callable
from dataclasses import dataclass

from stridefuzz.backends.tensix.noc import Noc
from stridefuzz.backends.tensix.planner import Planner, plan
from stridefuzz.backends.tensix.tensor import ChipTensor


@dataclass(frozen=True)
class Stack:
    planner: Planner = plan
    noc: type[Noc] = Noc
    #: Where the host's runtime looks for a tensor when it reads it back.
    as_read_back: Callable[[ChipTensor], ChipTensor] = lambda tensor: tensor
