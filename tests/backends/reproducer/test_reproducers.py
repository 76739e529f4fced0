import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from folders import write
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.targets import registry

HEAD = """
import ctypes, functools, os
import msgspec
import numpy as np
import stridefuzz as sf

FIXED = "FIXED" in os.environ

def line(dtype="f32", **output):
    def arguments(draw):
        n = draw.size(2, 40)
        return draw.input(dtype, n, values="finite"), draw.output(dtype, n, **output), n
    return arguments

def with_a_nan(draw):
    one_and_a_nan = np.array([0x3F800000, 0xFFC01234], "u4").view("f4")
    return draw.input("f32", 2, values=lambda rng: one_and_a_nan), draw.output("f32", 2)

def copy(src, dst, n):
    dst[:] = src
"""

BUGS = {
    "a stray write from a lambda": """
        target = sf.kernel(sf.Python(
            lambda src, dst, n: ctypes.memmove(dst.ctypes.data, src.ctypes.data, 2 * n + (not FIXED)) and None
        ), line("bf16"))(copy)
    """,
    "a read of a guard page": """
        def peek(src, dst, n):
            dst[:] = src
            FIXED or ctypes.string_at(src.ctypes.data - 1, 1)
        target = sf.kernel(sf.Python(peek), line())(copy)
    """,
    "an exception from a partial": """
        def picky(limit, src, dst, n):
            assert FIXED or n < limit
            dst[:] = src
        target = sf.kernel(sf.Python(functools.partial(picky, 3)), line())(copy)
    """,
    "an error beyond the tolerance": """
        def rough(src, dst, n):
            bits = src.view("u4")
            dst.view("u4")[:] = bits ^ (1 if FIXED else 4)
        target = sf.kernel(sf.Python(rough), line(ulps=2))(copy)
    """,
    "a wrong sum beside computed NaNs, which may be any": """
        def doubled(src, dst):
            dst[:] = np.where(np.isnan(src), np.float32("nan"), src + src + (not FIXED))
        @sf.kernel(sf.Python(doubled), with_a_nan)
        def target(src, dst):
            dst[:] = src * 2
    """,
    "a moved NaN that loses its bits": """
        def quiet(src, dst):
            dst[:] = src if FIXED else np.where(np.isnan(src), np.float32("nan"), src)
        target = sf.kernel(sf.Python(quiet), with_a_nan)(lambda src, dst: np.copyto(dst, src))
    """,
    "a packed nibble": """
        def halves(src, dst, n):
            dst[: n // 2] = src[: n // 2]
            if n % 2:
                dst[-1] = src[-1] & 15 | dst[-1] & 240 if FIXED else src[-1]
        target = sf.kernel(sf.Python(halves), line("i4"))(copy)
    """,
    "a returned value, with a define, scratch and negative strides": """
        def arguments(draw):
            draw.define(SCALE=draw.choice([2, 3]), UNUSED="it's")
            draw.returns("f32", rtol=0.01)
            return draw.input("f16", (3, 2), (-4, 1), values=(1, 2))[1:], draw.scratch("u8", 4), float("inf")
        def total(src, scratch, limit, SCALE):
            scratch[:] = 1
            return min(float(src.sum()) * SCALE * (1.005 if FIXED else 1.05), limit)
        @sf.kernel(sf.Python(total), arguments)
        def target(src, scratch, limit, SCALE):
            return src.astype("f8").sum() * SCALE
    """,
    "wrong bytes where a refusal is allowed": """
        def arguments(draw):
            draw.may_refuse()
            return line()(draw)
        def lazy(src, dst, n):
            # It stands for a binding that raises a ValueError.
            FIXED and msgspec.json.Encoder(decimal_format="none")
        target = sf.kernel(sf.Python(lazy), arguments)(copy)
    """,
    "a function of the user's package": """
        from simulated.engine import transfer
        target = sf.kernel(sf.Python(transfer), line())(copy)
    """,
}


@pytest.mark.parametrize("bug", BUGS)
def test_the_script_fails_until_the_kernel_is_fixed_and_needs_no_stridefuzz(bug, tmp_path, monkeypatch):
    home = tmp_path / "it's mine"
    (home / "simulated").mkdir(parents=True)
    (home / "simulated" / "engine.py").write_text(
        "import os\ndef transfer(src, dst, n):\n    dst[:] = src if 'FIXED' in os.environ else src[::-1]\n"
    )
    (home / "kernels.py").write_text(HEAD + textwrap.dedent(BUGS[bug]))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    target = registry.load_file(home / "kernels.py")["target"]
    running = checker(target)
    case = next(case for case in drawn_cases(target, 200) if running.check(case).verdict)
    files = running.backend.reproducer(case, target.meaning.expect(case))
    write(tmp_path, files)
    shutil.rmtree(home)
    script = files["repro.py"]
    assert ("stand_in" in script) == ("package" not in bug)
    (tmp_path / "repro.py").write_text("import sys; sys.modules['stridefuzz'] = None\n" + script)

    def run(**variables):
        command = [sys.executable, "repro.py"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()[-1]

    assert run() == (1, "FAILED")
    assert run(FIXED="1") == (0, "passed")
    if "package" in bug:
        (tmp_path / "sources/simulated/engine.py").unlink()
        assert run() == (3, "the kernel cannot be run here: No module named 'simulated.engine'")


def idle(dst):
    pass


def test_a_kernel_that_is_checked_from_a_test_has_a_script_too(tmp_path):
    @sf.kernel(sf.Python(idle), lambda draw: draw.output("u8", 1, align=4096))
    def clear(dst):
        dst[:] = 0

    with pytest.raises(AssertionError, match="unwritten"):
        sf.check(clear, cases=1, seed=0, out=tmp_path)
    (script,) = tmp_path.glob("*/repro.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 1 and "element 0 of dst is" in done.stdout


@pytest.mark.parametrize(("operation", "status"), [(np.square, 0), (np.copy, 1)])
def test_the_c_reproducer_too_takes_any_nan_for_a_computed_one_alone(operation, status, tmp_path):
    (tmp_path / "k.c").write_text('void f(const float *src, float *dst) { dst[0] = __builtin_nanf(""); }')

    def arguments(draw):
        return draw.input("f32", 1, values=lambda rng: np.array([0xFFC01234], "u4").view("f4")), draw.output("f32", 1)

    @sf.kernel(sf.C(tmp_path / "k.c", "f", checks=False), arguments)
    def target(src, dst):
        dst[:] = operation(src)

    (case,) = drawn_cases(target, 1)
    write(tmp_path, target.backend(None).reproducer(case, target.meaning.expect(case)))
    assert bool(checker(target).check(case).verdict) == status
    assert subprocess.run(["sh", tmp_path / "repro.sh"], capture_output=True).returncode == status
