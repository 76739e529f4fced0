"""nvcc is most of the cost, so all kernels share one PTX file and all host functions one dispatcher.

benchmarks/cuda_bugs.py builds each from its source, as a user would.
"""

import re
import subprocess
from math import inf
from pathlib import Path

import pytest
from folders import write
from inprocess import checker

import stridefuzz as sf
from stridefuzz.backends.call.cuda.sources import nvcc
from stridefuzz.backends.ptx.standalone.program import recorded
from stridefuzz.targets import registry
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

HERE = Path(__file__).parent
# Loading a target file lets its neighbours be imported.
registry.load_file(HERE / "broken.py")
from cuda_table import PAIRS  # noqa: E402

pytestmark = pytest.mark.needs("nvcc")
each_pair = pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
KERNELS = [pair for pair in PAIRS if pair.launch]
LAUNCHERS = [pair for pair in PAIRS if not pair.launch]


def instances(pairs):
    """C++ with an array of the addresses of all twins: for each pair the correct one, and then the broken one."""
    includes = "".join(f'#include "{HERE / source}"\n' for source in sorted({pair.source for pair in pairs}))
    addresses = ", ".join(f"(void *){pair.name}<{broken}>" for pair in pairs for broken in ("false", "true"))
    return f"{includes}void *instances[] = {{{addresses}}};\n"


@pytest.fixture(scope="session")
def ptx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    (folder / "kernels.cu").write_text(instances(KERNELS))
    nvcc().run(["-ptx", "-lineinfo", "-arch=compute_90a", "kernels.cu"], "", folder)
    return folder / "kernels.ptx"


@pytest.fixture(scope="session")
def dispatcher(tmp_path_factory):
    source = tmp_path_factory.mktemp("launchers") / "dispatcher.cu"
    source.write_text(
        instances(LAUNCHERS)
        + "void dispatch(int which, const float *src, float *dst, int rows, int cols, int src_pitch, int dst_pitch) {\n"
        "    ((decltype(&flat_dispatch<false>))instances[which])(src, dst, rows, cols, src_pitch, dst_pitch);\n}\n"
    )
    return source


@pytest.fixture
def runner(pair, request):
    def of_twin(*, broken):
        if pair.launch:
            path = request.getfixturevalue("ptx")
            entry = re.search(rf"\.entry (_Z\d+{pair.name}ILb{broken:d}E\w+)", path.read_text())[1]
            return sf.CUDA(path, entry, *pair.launch)
        which = 2 * LAUNCHERS.index(pair) + broken
        return sf.CUDA(request.getfixturevalue("dispatcher"), "dispatch", arguments=lambda *drawn: [which, *drawn])

    return of_twin


def fuzz(target, cases):
    """Stops at the first failure."""
    return Fuzzer(checker(target)).fuzz(Fuzz(seed=0, start=0, stop=cases, seconds=inf, deadline=inf))


@each_pair
def test_a_broken_kernel_is_caught_as_its_kind(pair, runner):
    progress = fuzz(pair.target(runner(broken=True)), 10_000)
    assert {failure.verdict.kind for failure in progress.samples} == {pair.kind}


@each_pair
def test_a_correct_twin_passes(pair, runner):
    progress = fuzz(pair.target(runner(broken=False)), 256)
    assert (progress.stop, progress.failures, progress.refusals) == (256, [], {})


def replayed(target, case, folder):
    """The exit status and the output of its recording."""
    running = checker(target)
    expectation = running.expect(case)
    write(folder, recorded(case, expectation, lambda: running.run(case, expectation.setup())))
    done = subprocess.run(["sh", folder / "run.sh"], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


#: A fault of each sort, with words that its recording must say.
RECORDED = {
    "vector_tail": "a stray access of",
    "checked_gather": "an assertion failed",
    "named_barriers": "a barrier cannot complete",
    "double_buffer": "asynchronous write by thread",
    "fragment_layout": "elements are wrong",
    "workspace": "elements are wrong",
    "tensor_store": "a stray access of",
}


@pytest.mark.slow
@pytest.mark.parametrize("pair", [pair for pair in PAIRS if pair.name in RECORDED], ids=lambda pair: pair.name)
def test_a_recording_shows_the_bug_with_a_c_compiler_alone_and_that_of_its_twin_passes(pair, runner, tmp_path):
    broken, correct = (pair.target(runner(broken=each)) for each in (True, False))
    case = fuzz(broken, 10_000).samples[0].drawn.case
    status, output = replayed(broken, case, tmp_path / "broken")
    assert status == 1 and RECORDED[pair.name] in output, output
    assert replayed(correct, case, tmp_path / "correct") == (0, "passed\n")
