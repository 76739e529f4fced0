"""Turns a kernel in LLVM IR for the GPU into a function for this CPU. This is all that is modelled."""

import re

from msgspec import Struct

from stridefuzz.backends.flydsl.isolation import Gap


class Rule(Struct, frozen=True):
    """Replaces each match of `pattern`. In `new`, {0} is its first group and {n} a number of its own."""

    why: str
    #: The rule applies to kernels whose Python source holds this.
    trigger: str
    pattern: str
    new: str


_ADDRESS = (
    "%base{n} = llvm.getelementptr {1}[{2}] : (!llvm.ptr<8>, i32) -> !llvm.ptr<8>, i8\n"
    "%at{n} = llvm.getelementptr %base{n}[{3}] : (!llvm.ptr<8>, i32) -> !llvm.ptr<8>, i8\n"
)

# CPUs take the GPU's address spaces for plain memory, so those stay.
RULES = (
    Rule(
        "A CPU faults on a misaligned vector, which the GPU does not",
        "",
        r'("llvm.(?:load|store)"\(.*?\) <\{)(?:alignment = \d+ : i64, )?',
        "{0}alignment = 1 : i64, ",
    ),
    Rule("A CPU may round bf16 on the way, but leaves the bits of f16 alone", "bf16", "bf16", "f16"),
    Rule("The block's number is a parameter", "block_idx", r'"rocdl.workgroup.id.x".*', "llvm.freeze %block : i32"),
    Rule("The thread's number is a parameter", "thread_idx", r'"rocdl.workitem.id.x".*', "llvm.freeze %thread : i32"),
    Rule(
        "Shared memory is a parameter",
        "get_dyn_shared",
        r'"llvm.mlir.addressof".*__dynamic_shared.*',
        "llvm.freeze %shared : !llvm.ptr<3>",
    ),
    Rule("A barrier runs the other threads", "barrier", r'"rocdl(?:.s)?.barrier".*', "llvm.call @barrier() : () -> ()"),
    Rule("Threads take turns, so they need no fence", "barrier", r'"llvm.fence".*', ""),
    Rule(
        "A buffer descriptor that spans all of memory is its base address",
        "make_buffer_tensor",
        r'"rocdl.make.buffer.rsrc"\((%\w+).*',
        "llvm.addrspacecast {0} : !llvm.ptr<1> to !llvm.ptr<8>",
    ),
    Rule(
        "A buffer load adds two offsets in bytes",
        "make_buffer_tensor",
        r'(%\w+) = "rocdl.raw.ptr.buffer.load"\((%\w+), (%\w+), (%\w+).* -> (.*)',
        _ADDRESS + "{0} = llvm.load %at{n} {{alignment = 1}} : !llvm.ptr<8> -> {4}",
    ),
    Rule(
        "So does a buffer store",
        "make_buffer_tensor",
        r'"rocdl.raw.ptr.buffer.store"\((%\w+), (%\w+), (%\w+), (%\w+).* : \((.*?), !llvm.ptr<8>.*',
        _ADDRESS + "llvm.store {0}, %at{n} {{alignment = 1}} : {4}, !llvm.ptr<8>",
    ),
)

#: Finds the parameters and the body of the one function in a module.
FUNCTION = r"(?s)\^bb0\((.*?)\):(.*)\}\) \{[^\n]*gpu.kernel"
HOST_PARAMETERS = "%thread: i32, %block: i32, %shared: !llvm.ptr<3>"
DECLARATIONS = "llvm.func @barrier()"


def rules_for(python: str) -> list[Rule]:
    return [rule for rule in RULES if rule.trigger in python]


def retarget(lowered: str, rules: list[Rule]) -> str | Gap:
    """A host function from its parameter list on."""
    found = re.search(FUNCTION, lowered)
    if found is None:
        return Gap(f"there is no kernel in what FlyDSL produced:\n{lowered}")
    parameters, body = found.groups()
    for rule in rules:
        body = re.sub(rule.pattern, lambda match: rule.new.format(*match.groups(), n=match.start()), body)  # noqa: B023
    if left := re.search(r'rocdl\.[\w.]+(?=")|llvm\.amdgcn[\w.]*|llvm\.inline_asm|llvm\.mlir\.addressof', body):
        return Gap(f"the flydsl backend has no model of {left[0]}")
    if body.count("@barrier") > 1:
        return Gap("the flydsl backend has no model of a second barrier")
    return f"({HOST_PARAMETERS}, {parameters}) {{{body}}}"
