"""Turns a kernel in LLVM IR for the GPU into a function for this CPU. This is all that is modelled."""

import re
from itertools import count
from pathlib import Path

from msgspec import Struct

from stridefuzz.backends.flydsl.isolation import Gap


class Rule(Struct, frozen=True):
    """Replaces each match of `pattern`. In `new`, {0} is its first group and {n} a number of its own."""

    why: str
    #: The rule applies to kernels whose Python source holds this.
    trigger: str
    pattern: str
    new: str


_ACCESS = r'(?:%\w+ = )?"llvm.(?:load|store)"\((?:%\w+, )?(%\w+)\) <\{'
_CLAIM = (
    "%address{n} = llvm.ptrtoint {1} : {ptr} to i64\nllvm.call @claim(%address{n}, %bytes{n}) : (i64, i64) -> ()\n{0}"
)


def _size_of(element: str, count: str = "1") -> str:
    """Defines %bytes. That of a vector is also its alignment: the next power of two."""
    return (
        "%null{n} = llvm.mlir.zero : !llvm.ptr\n"
        f"%next{{n}} = llvm.getelementptr %null{{n}}[{count}] : (!llvm.ptr) -> !llvm.ptr, {element}\n"
        "%bytes{n} = llvm.ptrtoint %next{n} : !llvm.ptr to i64\n"
    )


def _buffer_rules(why: str, pattern: str, otherwise: str, access: str) -> list[Rule]:
    """Groups 1 to 3 of `pattern` are the descriptor and the two offsets. TYPE in it becomes group 4."""
    address = (
        f"%otherwise{{n}} = llvm.mlir.addressof @{otherwise} : !llvm.ptr\n"
        "%at{n} = llvm.call @in_buffer({1}, {2}, {3}, %bytes{n}, %otherwise{n})"
        " : (!llvm.ptr<8>, i32, i32, i64, !llvm.ptr) -> !llvm.ptr\n"
    )
    sizes = {r"(vector<(\d+)x(\w+)>)": _size_of("{6}", "{5}"), r"(\w+)": _size_of("{4}")}
    return [
        Rule(why, "make_buffer_tensor", pattern.replace("TYPE", kind), size + address + access)
        for kind, size in sizes.items()
    ]


# CPUs take the GPU's address spaces for plain memory, so those stay.
RULES = (
    Rule(
        "An access to global or shared memory claims the alignment that it states",
        "",
        rf"({_ACCESS}alignment = (\d+) .*?(!llvm.ptr<[13]>)\) -> )",
        "%bytes{n} = llvm.mlir.constant({2} : i64) : i64\n" + _CLAIM.replace("{ptr}", "{3}"),
    ),
    Rule(
        "One that states none claims that of its type",
        "",
        rf"({_ACCESS}(?!alignment).*: \((?:(.*), )?(!llvm.ptr<[13]>)\) -> (?:\(\)|(.*)))",
        _size_of("{2}{4}") + _CLAIM.replace("{ptr}", "{3}"),
    ),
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
        "A buffer descriptor is a base address and a number of bytes",
        "make_buffer_tensor",
        r'(%\w+) = "rocdl.make.buffer.rsrc"\((%\w+), %\w+, (%\w+).*',
        "%two{n} = llvm.mlir.constant(2 : i32) : i32\n"
        "%words{n} = llvm.alloca %two{n} x i64 : (i32) -> !llvm.ptr\n"
        "{0} = llvm.call @describe(%words{n}, {1}, {2}) : (!llvm.ptr, !llvm.ptr<1>, i64) -> !llvm.ptr<8>",
    ),
    *_buffer_rules(
        "A buffer load adds two offsets in bytes, and gives zeros out of bounds",
        r'(%\w+) = "rocdl.raw.ptr.buffer.load"\((%\w+), (%\w+), (%\w+).* -> TYPE',
        "zeros",
        "{0} = llvm.load %at{n} {{alignment = 1}} : !llvm.ptr -> {4}",
    ),
    *_buffer_rules(
        "So does a buffer store, which is dropped out of bounds",
        r'"rocdl.raw.ptr.buffer.store"\((%\w+), (%\w+), (%\w+), (%\w+).* : \(TYPE, !llvm.ptr<8>.*',
        "sink",
        "llvm.store {0}, %at{n} {{alignment = 1}} : {4}, !llvm.ptr",
    ),
)

#: Finds the parameters and the body of the one function in a module.
FUNCTION = r"(?s)\^bb0\((.*?)\):(.*)\}\) \{[^\n]*gpu.kernel"
HOST_PARAMETERS = "%thread: i32, %block: i32, %shared: !llvm.ptr<3>"
DECLARATIONS = Path(__file__).with_name("host.mlir").read_text()


def rules_for(python: str) -> list[Rule]:
    return [rule for rule in RULES if rule.trigger in python]


def retarget(lowered: str, rules: list[Rule]) -> str | Gap:
    """A host function from its parameter list on."""
    found = re.search(FUNCTION, lowered)
    if found is None:
        return Gap(f"there is no kernel in what FlyDSL produced:\n{lowered}")
    parameters, body = found.groups()
    numbers = count()
    for rule in rules:
        body = re.sub(rule.pattern, lambda match: rule.new.format(*match.groups(""), n=next(numbers)), body)  # noqa: B023
    if left := re.search(
        r'rocdl\.[\w.]+(?=")|llvm\.amdgcn[\w.]*|llvm\.inline_asm|llvm\.mlir\.addressof(?=")|llvm\.align\b', body
    ):
        return Gap(f"the flydsl backend has no model of {left[0]}")
    if body.count("@barrier") > 1:
        return Gap("the flydsl backend has no model of a second barrier")
    return f"({HOST_PARAMETERS}, {parameters}) {{{body}}}"
