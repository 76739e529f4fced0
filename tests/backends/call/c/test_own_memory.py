"""A kernel's stack, statics and heap, and the C library's functions."""

import os
import subprocess
import sys

import pytest
from checkout import ROOT

from stridefuzz.oracles.case.exchange import Kind

PAST, BEFORE = "ends 1 byte past the end of", "starts 1 byte before"
VLA = "a variable-length array or alloca block"
WRITE, READ = Kind.OVERRUN, Kind.OVERREAD
IN_C = {
    "stack_after": (WRITE, f"a write of 1 byte {PAST} the stack variable t (13 bytes long)"),
    "stack_before": (WRITE, f"{BEFORE} the stack variable t"),
    "stack_read": (READ, f"{PAST} the stack variable t"),
    "stack_smashed": (WRITE, "a write of 9013 bytes ends 9000 bytes past the end"),
    "stack_loop": (WRITE, f"{PAST} the stack variable t"),
    "vla_after": (WRITE, f"{PAST} {VLA}"),
    "alloca_before": (WRITE, f"{BEFORE} {VLA}"),
    "global_after": (WRITE, f"{PAST} the static variable global (13 bytes long)"),
    "global_before": (READ, f"{BEFORE} the static variable global"),
    "static_after": (WRITE, "ends 2 bytes past the end of the static variable t (6 bytes long)"),
    "aligned_after": (READ, f"{PAST} the static variable aligned"),
    "constant_after": (READ, f"{PAST} the static variable table"),
    "literal_after": (READ, f"{PAST} a string literal (5 bytes long)"),
    "thread_local_after": (WRITE, f"{PAST} the thread-local variable per_thread"),
    "malloc_after": (WRITE, f"{PAST} a heap block (5 bytes long) from memory.c:"),
    "malloc_before": (WRITE, f"{BEFORE} a heap block"),
    "calloc_after": (READ, f"{PAST} a heap block (21 bytes long)"),
    "realloc_after": (READ, f"{PAST} a heap block (2 bytes long)"),
    "aligned_alloc_after": (WRITE, f"{PAST} a heap block (64 bytes long)"),
    "posix_memalign_after": (WRITE, f"{PAST} a heap block (3 bytes long)"),
    "after_free": (WRITE, "byte 3 of a freed heap block"),
    "after_realloc": (READ, "byte 0 of a freed heap block"),
    "freed_twice": (Kind.CRASH, "a heap block (5 bytes long) is freed twice"),
    "freed_inside": (Kind.CRASH, "not the start of its heap block"),
    "freed_argument": (Kind.CRASH, "not to the heap"),
    "after_longjmp": (WRITE, f"{PAST} the stack variable nine"),
    "overlap": (Kind.PROMISE, "of memcpy overlap by 1 byte"),
    "overlap_strcpy": (Kind.PROMISE, "of strcpy overlap by 1 byte"),
    **dict.fromkeys(("bcopy", "bzero", "strncpy", "strcat", "snprintf", "memcpy_chk"), (WRITE, PAST)),
    **dict.fromkeys(("memccpy", "memchr", "memrchr", "strcmp", "complex_half"), (READ, PAST)),
    **dict.fromkeys(("strlen", "strchr"), (READ, "past the end of the stack variable text")),
    "complex_store": (WRITE, PAST),
    "divided": (Kind.CRASH, "SIGFPE"),
    "trapped": (Kind.CRASH, "died of SIG"),
    "aborted": (Kind.CRASH, "SIGABRT"),
    "in_libc": (Kind.CRASH, "SIGSEGV"),
}
IN_CPP = {
    "new_after": (WRITE, "ends 4 bytes past the end of a heap block (4 bytes long)"),
    "new_array_after": (WRITE, f"{PAST} a heap block (7 bytes long)"),
    "aligned_new_after": (READ, f"{PAST} a heap block (64 bytes long)"),
    "after_delete": (READ, "a freed heap block"),
    "vector_after": (WRITE, "ends 2 bytes past the end of a heap block (10 bytes long)"),
    "vector_capacity": (READ, f"{PAST} a std::vector (4 bytes long)"),
    "global_vector": (WRITE, f"{PAST} a heap block (11 bytes long)"),
    "template_static": (WRITE, f"{PAST} the static variable bytes (17 bytes long)"),
    "after_throw": (WRITE, f"{PAST} the stack variable nine"),
    "thread": (WRITE, f"{PAST} the stack variable nine"),
    "uncaught": (Kind.CRASH, "threw an exception"),
}
CPP = "memory.cc", "-std=c++17"


@pytest.mark.parametrize(("source", "wanted"), [(("memory.c",), IN_C), (CPP, IN_CPP)], ids=["c", "c++"])
def test_one_byte_too_far_is_one_event_with_its_line_and_right_code_has_none(scenarios, source, wanted):
    kernel = scenarios(*source)
    for label, (kind, text) in wanted.items():
        (event,) = kernel.outcome(label).events
        assert (event.kind, event.where) == (kind, kernel.line(label)), label
        assert text in event.text, label
    assert kernel.false_alarms() == {}


def test_an_overrun_in_a_helper_thread_or_callback_is_seen(scenarios):
    kernel = scenarios("memory.c")
    assert [kernel.verdict(label).kind for label in ("thread", "qsort", "mempcpy")] == [WRITE] * 3


def test_the_unchecked_build_does_not_run_after_damage_but_the_outputs_are_still_judged(scenarios):
    kernel = scenarios("memory.c")
    regions = {label: len(kernel.outcome(label).regions) for label in ("overlap", "malloc_after", "stack_smashed")}
    assert regions == {"overlap": 4, "malloc_after": 2, "stack_smashed": 0}


def test_a_call_that_was_left_leaves_no_red_zones(scenarios):
    kernel = scenarios("memory.c")
    assert "an assertion failed" in kernel.verdict("assertion").summary
    assert kernel.verdict("assertion", by=0) is None


def test_the_reproducer_sees_the_kernels_own_memory(scenarios, tmp_path):
    done = scenarios("memory.c").reproduce("global_before", 1, tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    assert f"{BEFORE} the static variable global" in done.stdout


ENDS_WITH_A_LOADED_KERNEL = """
import ctypes
from inprocess import checker, drawn_cases
import stridefuzz as sf

target = sf.kernel(sf.C("k.c", "f"), lambda draw: draw.output("u8", 1))(lambda dst: dst.fill(0))
running = checker(target)
assert running.check(*drawn_cases(target, 1)).verdict is None
ctypes.pythonapi.Py_IncRef(ctypes.py_object(running))
"""


def test_a_destructor_that_runs_at_exit_is_not_checked_by_the_rules_of_the_latest_call(tmp_path):
    destructor = "__attribute__((destructor)) void end(void) { free(malloc(1)); }"
    (tmp_path / "k.c").write_text(f"#include <stdlib.h>\nvoid f(char *dst) {{ *dst = 0; }}\n{destructor}")
    (tmp_path / "k.py").write_text(ENDS_WITH_A_LOADED_KERNEL)
    # This spoils the memory that Python frees.
    environment = os.environ | {"PYTHONMALLOC": "debug", "PYTHONPATH": str(ROOT / "tests/support")}
    assert subprocess.run([sys.executable, "k.py"], cwd=tmp_path, env=environment).returncode == 0
