"""An export shows its bug where neither the project nor stridefuzz is."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from checkout import ROOT
from folders import write

from stridefuzz.targets.registry import load_backend

slow, needs = pytest.mark.slow, pytest.mark.needs
OVERRUN = "out/two_bugs-overrun-1"
LINE = """
import stridefuzz as sf

def line(draw, least=1, most=40, dtype="f32", **output):
    n = draw.size(least, most)
    return draw.input(dtype, n, values="finite"), draw.output(dtype, n, **output), n

def copy(src, dst, n):
    dst[:] = src
"""
COPY = "void k(const float *src, float *dst, int n) { for (int i = 0; i < n; i++) dst[i] = src[i]; BUG; }"


def in_c(bug, draw="line", before=""):
    target = f'{LINE}\nk = sf.kernel(sf.C("k.c", "k"), {draw}, reference=copy)'
    return {"k.c": f"#include <stdlib.h>\n{before}\n{COPY.replace('BUG', bug)}", "t.py": target}


def in_python(bug, draw="line"):
    kernel = f"seen = []\ndef run(src, dst, n):\n    dst[:] = src\n    {bug}\n"
    target = f"{LINE}\nfrom engine.kernel import run\nk = sf.kernel(sf.Python(run), {draw}, reference=copy)"
    return {"engine/kernel.py": kernel, "t.py": target}


LARGE = "lambda draw: line(draw, 2_500_000, 2_500_000, align=4096)"
LENIENT = "lambda draw: line(draw, 20_000, 20_000, ulps=2)"
REFUSABLE = "lambda draw: (draw.may_refuse(), line(draw))[1]"
RAMP = """
import numpy as np, stridefuzz as sf

def ramp(draw):
    x, at = draw.input("i32", 50_000, values=(1, 999)), draw.input("i32", 50_000, values=lambda _: np.arange(50_000))
    return x, at, draw.output("i32", 50_000)

def gather(x, at, y):
    y[:] = x[at]
"""
#: Each has its files, and words that its reproducer must say.
PROJECTS = {
    "c: a heap block of a library, with headers far apart": (
        {
            "lib/k.c": "#include <stdlib.h>\n" + COPY.replace("BUG", "char *volatile p = malloc(n); p[n] = 1; free(p)"),
            "lib/include/k.h": '#include <index.h>\n#include "../../real.h"\nvoid k(const real *, real *, index_t);',
            "vendor/index.h": "typedef int index_t;",
            "real.h": "typedef float real;",
            "build.sh": "cc -shared -fPIC lib/k.c -o lib/libk.so",
            "t.py": LINE + "from pathlib import Path\nflags = ['-isystem', str(Path(__file__).parent / 'vendor')]\n"
            "k = sf.kernel(sf.C(['lib/include/k.h', 'lib/libk.so'], 'k', flags), line, reference=copy)",
        },
        "past the end of a heap block",
    ),
    "c: the thousandth call": (in_c("dst[0] = ++calls % 1000 ? dst[0] : 7", before="int calls;"), "element 0 is"),
    "c: a call after a longer one": (in_c("if (n + 20 < last) dst[0] = 7; last = n", before="int last;"), "element 0"),
    "c: an abort of one build alone, where a refusal is allowed": (
        in_c("\n#ifdef __OPTIMIZE__\nif (n > 3) abort();\n#endif\n", REFUSABLE),
        "only the first build aborts",
    ),
    "c: an exit": (in_c("if (n > 3) exit(0)"), ""),
    "c: 20 MB": (in_c("dst[n - 2] = src[n - 1]", LARGE), "element 2499998 is"),
    "c: a tolerance for many elements": (in_c("dst[n - 2] = src[n - 1]", LENIENT), "and 1 elements are wrong"),
    "c: a gather through a ramp": (
        {
            "k.c": "void k(const int *x, const int *at, int *y) { for (int i = 0; i < 50000; i++) "
            "y[i] = x[at[i]] + (i == 49999); }",
            "t.py": f"{RAMP}k = sf.kernel(sf.C('k.c', 'k'), ramp, reference=gather)",
        },
        "element 49999 is",
    ),
    "python: the same": (
        {
            "t.py": f"{RAMP}def k(x, at, y):\n    y[:] = x[at] + (at == 49999)\n"
            "t = sf.kernel(sf.Python(k), ramp, reference=gather)"
        },
        "element 49999 of y",
    ),
    "python: a call after a longer one": (
        in_python("dst[0] = 7 if seen and n + 20 < seen[-1] else dst[0]; seen[:] = [n]"),
        "element 0 of dst",
    ),
    "python: a tolerance for many elements": (in_python("dst[-2] = src[-1]", LENIENT), "; 1 wrong"),
}


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """Makes an environment with the packages of an interpreter's, less stridefuzz."""

    @cache
    def make(python=sys.executable):
        folder = tmp_path_factory.mktemp("bare")
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
        (packages,) = folder.glob("lib/python*/site-packages")
        for path in json.loads(
            subprocess.check_output([python, "-Ic", "import sys, json; print(json.dumps(sys.path))"])
        ):
            for each in Path(path).iterdir() if path.endswith("site-packages") else ():
                if "stridefuzz" not in each.name and each.suffix != ".pth" and not (packages / each.name).exists():
                    (packages / each.name).symlink_to(each)
        assert subprocess.run(
            [folder / "bin/python", "-c", "import stridefuzz"], cwd=folder, capture_output=True
        ).returncode
        path = os.pathsep.join(map(str, [folder / "bin", Path(python).parent, os.environ["PATH"]]))
        return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"PATH": path}

    return make


@pytest.fixture
def elsewhere(tmp_path, tmp_path_factory, bare):
    """Takes the export away, deletes the project, and runs it."""

    def run(python=sys.executable):
        folder = Path(shutil.move(tmp_path / "export", tmp_path_factory.mktemp("other") / "it's here"))
        shutil.rmtree(tmp_path)
        for file in folder.rglob("*"):
            if file.is_file() and not (content := file.read_bytes()).startswith(b"\x7fELF"):
                assert not re.search(f"{tmp_path}|{ROOT}|{sys.prefix}".encode(), content), file
        done = subprocess.run(["sh", folder / "repro.sh"], cwd="/", env=bare(python), capture_output=True, text=True)
        return folder, done.returncode, done.stdout + done.stderr

    return run


@pytest.fixture
def found_and_exported(first_finding, cli, tmp_path):
    def run(*arguments):
        (tmp_path / "pyproject.toml").touch()
        if (tmp_path / "build.sh").exists():
            subprocess.run(["sh", "build.sh"], cwd=tmp_path, check=True)
        done = cli("export", first_finding(*arguments)["path"], "--out", "export")
        assert done.returncode == 0, done.output

    return run


@slow
@needs("cc")
@pytest.mark.parametrize("name", PROJECTS)
def test_a_users_kernel(name, found_and_exported, elsewhere, tmp_path):
    files, words = PROJECTS[name]
    write(tmp_path, files)
    found_and_exported("t.py")
    folder, status, output = elsewhere()
    assert status == 1 and words in output, output
    assert sum(file.stat().st_size for file in folder.glob("*.bin")) == 0
    assert max(file.stat().st_size for file in folder.glob("repro.*")) < 20_000


@slow
@pytest.mark.parametrize(
    ("example", "target", "words"),
    [
        pytest.param("mem_copy", "mem_copy.py::width_bug", "changed outside", marks=needs("c++")),
        pytest.param("pitched_copy", "pitched.py", "", marks=needs("cc")),
        pytest.param("command_runner", "target.py::copy_rows_in_bursts", "changed outside dst", marks=needs("cc")),
        pytest.param("python_kernel", "transpose.py::planted_bug", "of dst is"),
        pytest.param("triton_mask", "target.py::wrong", "FAILED", marks=needs("triton")),
    ],
)
def test_an_example(example, target, words, found_and_exported, elsewhere, tmp_path):
    shutil.copytree(ROOT / "examples" / example, tmp_path, dirs_exist_ok=True)
    if example == "command_runner":
        write(tmp_path, {"build.sh": "cc -o runner runner.c kernel.c"})
    found_and_exported(target)
    _, status, output = elsewhere()
    assert status == 1 and words in output and "Traceback" not in output, output


@slow
@pytest.mark.parametrize(
    ("runner", "files", "reference"),
    [
        pytest.param(
            "sf.Torch(flip), lambda draw: (draw.input('f32', 4),)",
            {"flips.py": "def flip(x):\n    return x.roll(1)\n"},
            "lambda x: x.flip(0)",
            marks=needs("torch", "triton"),
            id="torch",
        ),
        pytest.param(
            "sf.IREE('m.mlir', 'main'), lambda draw: (draw.input('i32', 4), draw.output('i32', 4))",
            {
                "flips.py": "flip = 0",
                "m.mlir": "func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> { return %x : tensor<4xi32> }",
            },
            "lambda x, y: y.__setitem__(..., x[::-1])",
            marks=needs("iree"),
            id="iree",
        ),
    ],
)
def test_a_function_that_returns_its_result(runner, files, reference, found_and_exported, elsewhere, tmp_path):
    target = f"import stridefuzz as sf\nfrom flips import flip\nk = sf.kernel({runner}, reference={reference})"
    write(tmp_path, files | {"t.py": target})
    found_and_exported("t.py")
    _, status, output = elsewhere()
    assert status == 1 and re.search(r"element \d of \w+ is", output), output


@slow
@needs("nvcc")
def test_cuda_shows_its_race_without_a_gpu_and_never_passes_there(found_and_exported, elsewhere, tmp_path):
    shutil.copytree(ROOT / "examples/cuda_transpose", tmp_path, dirs_exist_ok=True)
    found_and_exported("target.py::wrong")
    folder, status, output = elsewhere()
    assert status == 1 and re.search(r"read by thread .* at transpose.cu:12", output), output
    assert "sh engine/run.sh" in (folder / "ISSUE.md").read_text()
    with (folder / "sources/transpose.cu").open("a") as source:
        source.write("// Still no barrier.\n")
    done = subprocess.run(["sh", folder / "repro.sh"], capture_output=True, text=True)
    assert done.returncode == 3 or "no GPU" not in done.stdout, done.stdout


IN_TRITON = """
import triton, triton.language as tl

@triton.jit
def run(src, dst, n):
    at = tl.arange(0, 64)
    {}

def wrapper(x):
    y = x.new_empty(x.shape)
    run[(2,)](x, y, len(x))
    return y
"""
TRITON = "sf.Triton(run, (2,)), line, reference=copy"
TORCH = "sf.Torch(wrapper), lambda draw: (draw.input('i32', draw.size(1, 40)),), reference=lambda x: x * 0 + x.sum()"


@slow
@pytest.mark.parametrize(
    ("target", "statement", "words"),
    [
        pytest.param(
            TRITON,
            "tl.store(dst + at, tl.load(src + at, at < n) * tl.program_id(0), at < n)",
            "a race: nothing orders",
            marks=needs("triton"),
            id="a race",
        ),
        pytest.param(
            TRITON,
            "tl.store(dst + at, tl.load(src + at, at < n), at < n.to(tl.int64))",
            "has no attribute",
            marks=needs("triton"),
            id="a variant that does not compile",
        ),
        pytest.param(
            TORCH,
            "tl.store(dst + at, tl.sum(tl.load(src + at, at < n)), at < n)",
            "the_result: element 0 is",
            marks=needs("triton", "torch"),
            id="masked lanes in a result",
        ),
    ],
)
def test_what_the_interpreter_passes_fails_in_a_findings_own_script(
    target, statement, words, first_finding, bare, tmp_path
):
    code = f"{LINE}\nfrom moves import *\nk = sf.kernel({target})"
    write(tmp_path, {"moves.py": IN_TRITON.format(statement), "t.py": code})
    script = tmp_path / first_finding("t.py")["path"] / "repro.py"
    done = subprocess.run(["python3", script], cwd="/", env=bare(), capture_output=True, text=True)
    assert done.returncode == 1 and words in done.stdout + done.stderr, done.stdout + done.stderr


PLANNER = """
import stridefuzz as sf

@sf.Tensix
def planner(job, noc):
    if not job.fill or job.dst.storage.sharding is None:
        raise NotImplementedError
    noc.store(noc.scratch(64), job.fill)
    {}
"""


@slow
@pytest.mark.parametrize(
    ("statement", "words"),
    [("job.src.address(0, 0) + None", "TypeError"), ("while True: pass", "no end")],
)
def test_a_planner_that_raises_or_never_ends(statement, words, first_finding, cli, elsewhere, tmp_path):
    write(tmp_path, {"t.py": PLANNER.format(statement), "pyproject.toml": ""})
    path = first_finding("t.py", "--timeout", "0.1")["path"]
    assert cli("export", path, "--out", "export", "--timeout", "0.1").returncode == 0
    folder, status, output = elsewhere()
    assert status == 1 and words in output, output
    write(folder, {"sources/t.py": PLANNER.format("")})
    assert subprocess.run([sys.executable, folder / "repro.py"]).returncode == 0


@slow
@pytest.mark.parametrize("backend", [pytest.param("c", marks=needs("cc")), "tensix"])
def test_a_planted_fault_says_that_it_is_one(backend, found_and_exported, elsewhere):
    found_and_exported(backend, "--fault", next(iter(load_backend(backend).faults)))
    folder, status, output = elsewhere()
    assert status == 1 and "FAILED" in output, output
    assert "planted on purpose" in (folder / "ISSUE.md").read_text()


@slow
@pytest.mark.parametrize(
    ("entry", "words", "most_lines"),
    [
        pytest.param("triton/f32-to-bf16-truncates", "AssertionError: [1.175", 30, marks=needs("triton", "torch")),
        pytest.param(
            "triton/flip-of-one-element-does-not-compile", "has no attribute 'numel'", 30, marks=needs("triton")
        ),
        pytest.param(
            "iree/f64-to-f16-rounds-twice", "(2046) does not match the expected (2047)", 30, marks=needs("iree")
        ),
        pytest.param("tvm/from-fnuz-is-doubled", "[2.0] != [1.0]", 30, marks=needs("tvm")),
        pytest.param("triton/quotient-of-negative-range-is-shared", "element", 30, marks=needs("triton", "cc")),
        pytest.param("flydsl/atom-ignores-stride", "global_load_dwordx2", 40, marks=needs("flydsl", "torch")),
    ],
)
def test_an_entry_of_the_corpus(entry, words, most_lines, cli, elsewhere):
    assert cli("export", ROOT / f"corpus/{entry}.json", "--out", "export").returncode == 0
    folder, status, output = elsewhere()
    assert status == 1 and words in output, output
    issue = (folder / "ISSUE.md").read_text()
    assert words in issue.partition("## Got")[2]
    (program,) = (file.read_text() for file in folder.glob("repro.*") if file.suffix in (".py", ".mlir"))
    assert len(program.splitlines()) <= most_lines and program in issue


@slow
@needs("cc")
def test_a_slow_kernel_gets_the_time_that_a_replay_gives_it(first_finding, cli, elsewhere, tmp_path):
    write(tmp_path, in_c("sleep(20)", "lambda draw: line(draw, 1, 1, align=4096)", "#include <unistd.h>"))
    (tmp_path / "pyproject.toml").touch()
    path = first_finding("t.py", "--timeout", "0.1")["path"]
    assert cli("export", path, "--out", "export", "--timeout", "0.1").returncode == 0
    _, status, output = elsewhere()
    assert status == 1 and "the kernel did not return" in output, output


@needs("cc")
def test_a_finding_whose_project_is_gone_exports_its_own_reproducer(night, quick):
    for file in (*night.glob("*.py"), *night.glob("*.c")):
        file.unlink()
    done = quick("export", OVERRUN, "--out", "export")
    assert done.exit_code == 0 and "this is the finding's own" in done.output
    assert "dst[n] = src[0];" in (night / "export/sources/buggy.c").read_text()
    assert (night / "export/ISSUE.md").read_text().startswith("# two_bugs: overrun: ")


def test_a_folder_that_holds_something_is_left_alone(quick, tmp_path):
    write(tmp_path, {"mine/repro.py": "mine"})
    done = quick("export", ROOT / "corpus/tensix/align-16-byte-rows.json", "--out", "mine")
    assert (done.exit_code, (tmp_path / "mine/repro.py").read_text()) == (2, "mine") and "not empty" in done.output


def test_a_note_stays_text(quick, tmp_path):
    entry = json.loads((ROOT / "corpus/tensix/align-16-byte-rows.json").read_text())
    (tmp_path / "entry.json").write_text(json.dumps(entry | {"note": "<img src=x> ``` @you\n# more"}))
    assert quick("export", "entry.json", "--out", "export").exit_code == 0
    issue = (tmp_path / "export/ISSUE.md").read_text()
    assert issue.startswith("# tensix: \\<img src=x\\> \\`\\`\\` \\@you \\# more\n") and "this case passes" in issue


@slow
def test_an_entry_of_ttnn(ttnn_python, cli, elsewhere):
    entry = ROOT / "corpus/ttnn/host/pad-keeps-shard-padding.json"
    assert cli("export", entry, "--out", "export", "--python", ttnn_python).returncode == 0
    _, status, output = elsewhere(str(ttnn_python))
    assert status == 1 and "Mismatched elements: 1 / 2" in output, output


@slow
@needs("cc")
def test_a_design_shows_a_fault_of_its_kernel_without_the_simulator(cli, elsewhere, tmp_path):
    shutil.copytree(ROOT / "examples/aie_mem_copy", tmp_path / "examples/aie_mem_copy")
    assert cli("export", ROOT / "corpus/aie/mem-copy-width-in-a-design.json", "--out", "export").returncode == 0
    folder, status, output = elsewhere()
    assert status == 1 and "changed outside" in output, output
    assert {"design.mlir", "data.py", "pass_through.c"} <= {file.name for file in folder.rglob("*")}


@slow
def test_a_fault_of_a_design_shows_on_the_simulator_and_never_passes_without(found_and_exported, bare, tmp_path):
    found_and_exported("aie", "--fault", next(iter(load_backend("aie").faults)))

    def status(path, *command):
        environment = bare() | {"PATH": f"{bare()['PATH'].split(os.pathsep)[0]}{os.pathsep}{path}"}
        return subprocess.run(["sh", tmp_path / "export/repro.sh", *command], env=environment).returncode

    assert [status(os.defpath), status(f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")] == [3, 1]
    assert status(os.defpath, "sh", "-c", "for n in 0 1 2; do cp in$n.npy out$n.npy; done; true") == 1


@slow
@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("split=split", "ZeroDivisionError"),
        ("command='./tools/opt --fast'", "no --fast"),
        ("command='sh tools/opt'", "no"),
    ],
)
def test_a_splitter_or_a_compiler_that_fails_on_a_design(given, words, found_and_exported, elsewhere, tmp_path):
    target = f"import stridefuzz as sf\ndef split(buffer):\n    return buffer.rows / 0\nk = sf.aie_target({given})"
    write(tmp_path, {"t.py": target, "tools/opt": "#!/bin/sh\necho no $1 >&2; kill -SEGV $$"})[1].chmod(0o755)
    found_and_exported("t.py")
    _, status, output = elsewhere()
    assert status == 1 and words in output, output


UNQUOTABLE = """
import enum, triton, triton.language as tl

class Way(enum.Enum):
    AHEAD = 1

WAY = tl.constexpr(Way.AHEAD)

@triton.heuristics({"BLOCK": lambda arguments: 64})
@triton.jit
def run(src, dst, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    if WAY == WAY:
        tl.store(dst + at, tl.load(src + at, at < n, 0), at <= n)
"""


@slow
@needs("triton")
def test_a_triton_kernel_that_needs_its_module_takes_that_along(found_and_exported, elsewhere, tmp_path):
    runner = "sf.Triton(run, (1,), device='interpreter')"
    target = f"{LINE}\nfrom moves import run\nk = sf.kernel({runner}, line, reference=copy)"
    write(tmp_path, {"moves.py": UNQUOTABLE, "t.py": target})
    found_and_exported("t.py")
    folder, status, output = elsewhere()
    assert status == 1 and "changed outside dst" in output and (folder / "sources/moves.py").exists(), output
