import os
import subprocess
import sys
from pathlib import Path

import pytest
from checkout import ROOT

ON_HOST = {"STRIDEFUZZ_TTNN_HOST_ONLY": "1"}

# Every drawn case but those with `ttnn.pad`, whose two bugs are in the corpus.
COMPARE = """
import os
from inprocess import checker, drawn_cases
from stridefuzz.targets.builtin.ttnn import TARGET

ttnn, seen = checker(TARGET), set()
for case in drawn_cases(TARGET, 1200):
    if case.knobs["api"] == "specific" or not any(step.verb == "pad" for step in case.op.steps):
        checked = ttnn.check(case)
        assert not checked.verdict, (case.describe(), checked.verdict)
        if not checked.refusal:
            seen |= {TARGET.generator.traits(case).layout, case.buffers[0].dtype, *(s.verb for s in case.op.steps)}
print(*sorted(seen), sep="\\n")

ours = {os.path.realpath(f"/proc/self/fd/{fd}").rpartition("/")[2] for fd in os.listdir("/proc/self/fd")}
for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
    assert not [line for line in open(table) if f"socket:[{line.split()[9]}]" in ours], "ttnn has opened a port"
"""


def test_tiles_and_pages_match_ttnn_byte_for_byte(ttnn_python, tmp_path):
    environment = os.environ | ON_HOST | {"PYTHONPATH": str(ROOT / "tests/support"), "TMPDIR": str(tmp_path)}
    done = subprocess.run([ttnn_python, "-c", COMPARE], env=environment, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    spreads = ("unsharded", "height-sharded", "width-sharded", "block-sharded")
    layouts = {f"{spread} {pages}" for spread in spreads for pages in ("rows", "tiles")}
    dtypes = {"i32", "f32", "bf16", "u16", "u32", "u8", "i8"}
    assert set(done.stdout.splitlines()) >= layouts | dtypes | {"move", "pad", "slice"}


def test_a_campaign_says_its_mode_and_leaves_nothing_about(cli, ttnn_python, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    done = cli("run", "ttnn", "--python", ttnn_python, "--cases", 3, "--seed", 1, env=ON_HOST | {"HOME": str(home)})
    assert done.returncode == 0, done.output
    assert "on the host alone" in done.output
    assert {path.name for path in tmp_path.iterdir()} == {"home", "stridefuzz-out"}
    assert not list(home.iterdir())


def test_the_corpus_replays(cli, ttnn_python):
    done = cli("replay", ROOT / "corpus/ttnn/host", "--python", ttnn_python, env=ON_HOST)
    assert done.returncode == 0, done.output


def test_a_reproducer_needs_only_ttnn(ttnn_python, tmp_path):
    from stridefuzz.backends.ttnn.mode import Mode
    from stridefuzz.backends.ttnn.reproducer import script
    from stridefuzz.oracles.case import file
    from stridefuzz.targets.builtin.ttnn import TARGET

    case = file.read(ROOT / "corpus/ttnn/host/pad-keeps-shard-padding.json").case
    for name, text in script(case, TARGET.meaning.expect(case), Mode.HOST).items():
        assert "stridefuzz" not in text
        (tmp_path / name).write_text(text)
    done = subprocess.run([ttnn_python, "repro.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "of t2 is" in done.stdout, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("sought", "status"), [("mismatch", 0), ("overrun", 3), ("clobber", 3)])
def test_a_reproducer_does_not_pass_a_bug_that_it_cannot_see(ttnn_python, tmp_path, sought, status):
    from msgspec.structs import replace

    from stridefuzz.backends.ttnn.mode import Mode
    from stridefuzz.backends.ttnn.reproducer import script
    from stridefuzz.oracles.case.buffer import Buffer
    from stridefuzz.oracles.case.model import Case
    from stridefuzz.oracles.case.reshard import Reshard, Storage
    from stridefuzz.targets.builtin.ttnn import TARGET

    case = Case(
        Reshard((2, 8), Storage("host")), (Buffer("src", "u32", 16, "input"), Buffer("dst", "u32", 16, "output"))
    )
    for name, text in script(case, replace(TARGET.meaning.expect(case), sought=sought), Mode.HOST).items():
        (tmp_path / name).write_text(text)
    assert subprocess.run([ttnn_python, "repro.py"], cwd=tmp_path, capture_output=True).returncode == status


def test_a_device_case_is_untested_on_the_host(cli, ttnn_python):
    done = cli("replay", ROOT / "corpus/ttnn/device", "--python", ttnn_python, env=ON_HOST)
    assert done.returncode == 3
    assert "needs a device" in done.output


@pytest.mark.parametrize(
    ("present", "advice"),
    [
        ([], "set it to ttsim's libttsim.so"),
        (["libttsim.so"], "blackhole_140_arch.yaml"),
        (["libttsim.so", "soc_descriptor.yaml"], "tenstorrent/sfpi"),
        (["libttsim.so", "soc_descriptor.yaml", "runtime/sfpi/compiler"], "the device will not open"),
    ],
)
def test_what_a_simulator_lacks_is_named(cli, ttnn_python, tmp_path, present, advice):
    if advice == "tenstorrent/sfpi" and Path("/opt/tenstorrent/sfpi").exists():
        pytest.skip("the toolchain is installed")
    for name in present:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    environment = {"TT_METAL_SIMULATOR": "libttsim.so", "TT_METAL_RUNTIME_ROOT": str(tmp_path)}
    done = cli("run", "ttnn", "--python", ttnn_python, "--cases", 1, env=environment)
    assert done.returncode == 3
    assert advice in done.output
    assert "Traceback" not in done.output


@pytest.mark.skipif(sys.version_info[:2] == (3, 12), reason="this is the right Python")
def test_the_wrong_python_is_told_which_to_use(cli):
    done = cli("run", "ttnn", "--cases", 1)
    assert done.returncode == 3
    assert "python3.12 -m venv" in done.output


@pytest.mark.slow
def test_the_embedded_backends_run_on_numpy_1(cli, ttnn_python):
    done = cli("run", "--python", ttnn_python, "--cases", 200, "--seed", 1, "-j", 1)
    assert done.returncode == 0, done.output
    assert cli("replay", ROOT / "corpus/tensix", "--fault", "align-32", "--python", ttnn_python).returncode == 1
