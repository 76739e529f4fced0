"""Loads ttnn so that it opens no port and leaves no files about, and opens its device."""

import importlib.util
import os
import re
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from stridefuzz.backends.toolchain.cache import cache_folder
from stridefuzz.backends.toolchain.process import ResourceLimits, Wording, run
from stridefuzz.backends.ttnn.mode import HOST_ONLY, SIMULATOR, Mode
from stridefuzz.oracles.case.errors import Untested

MOCK_CLUSTER = Path(__file__).with_name("mock_cluster.yaml")
#: Without these, ttnn's inspector and its MPI each listen on a port.
NO_PORTS = {"TT_METAL_INSPECTOR": "0", "TT_METAL_INSPECTOR_RPC": "0", "OMPI_MCA_btl": "self"}
#: The simulator's README asks for these.
FOR_SIMULATOR = {"TT_METAL_SLOW_DISPATCH_MODE": "1", "TT_METAL_DISABLE_SFPLOADMACRO": "1"}
# A refusal carries its message in its exception, and a log of it would pass for a crash's last words.
# The last keeps statistics out of /dev/shm.
_QUIET = {"TT_LOGGER_LEVEL": "off", "LOGURU_LEVEL": "WARNING", "TT_METAL_SHM_TRACKING_DISABLED": "1"}
_SYSTEM_TOOLCHAIN = Path("/opt/tenstorrent/sfpi")
_PROBE = f"import ttnn, {__name__} as library; ttnn.close_device(library.open_simulated(ttnn))"
_PROBE_SECONDS = 120
_LOCK_FILE = re.compile(r"/dev/shm/TT_UMD_LOCK\.ARC_MSG_\d+_PCIe")


@cache
def kernel_cache() -> Path:
    """It goes with the worker, since shapes hardly recur. Only the precompiled headers are worth keeping."""
    folder = Path(tempfile.mkdtemp(prefix="ttnn-kernels-"))
    (folder / "tt-metal-cache").mkdir()
    (folder / "tt-metal-cache/pch").symlink_to(cache_folder("ttnn/pch"))
    return folder


@cache
def load(mode: Mode) -> Any:
    """The module `ttnn`. It reads its settings from the environment when it is imported."""
    settings = dict(_QUIET)
    os.environ.update(NO_PORTS)
    # These override the user's own, whose folders are not ours to fill or to prune.
    os.environ["TT_METAL_LOGS_PATH"], os.environ["TT_METAL_CACHE"] = tempfile.gettempdir(), str(kernel_cache())
    if mode is Mode.HOST:
        os.environ.pop(SIMULATOR, None)
        os.environ["TT_METAL_MOCK_CLUSTER_DESC_PATH"] = str(MOCK_CLUSTER)
    elif mode is Mode.SIMULATED:
        settings |= FOR_SIMULATOR
    for name, value in settings.items():
        os.environ.setdefault(name, value)
    if mode is not Mode.HOST:
        _check_files(mode)
    try:
        import ttnn
    except (ImportError, RuntimeError) as error:
        raise Untested(f"ttnn cannot be imported ({gist(error)}); it needs Python 3.12 and numpy below 2") from None
    return ttnn


def open_device(mode: Mode) -> Any:
    if mode is Mode.HOST:
        hint = f"unset {HOST_ONLY}" if HOST_ONLY in os.environ else f"use a card, or set {SIMULATOR} to a libttsim.so"
        raise Untested(f"the case needs a device, and ttnn is running on the host alone; {hint}")
    ttnn = load(mode)
    try:
        if mode is Mode.CARD:
            return ttnn.open_device(device_id=0)
        _probe_simulator()
        return open_simulated(ttnn)
    except RuntimeError as error:
        raise _will_not_open(mode, gist(error)) from None


def open_simulated(ttnn: Any) -> Any:
    """The driver makes a lock file for each simulated device, which no other process uses and nothing removes."""
    try:
        return ttnn.open_device(device_id=0)
    finally:
        for lock in _LOCK_FILE.findall(Path("/proc/self/maps").read_text(errors="replace")):
            Path(lock).unlink(missing_ok=True)


def gist(error: BaseException | str) -> str:
    """One of ttnn's messages on one line, without its backtrace."""
    head, _, info = str(error).partition("backtrace:")[0].partition("\ninfo:\n")
    place = head.strip().rpartition("@ ")[2].partition(": ")[0].rpartition("/")[2]
    return " ".join((f"{place}: {info}" if info else head).split())


def _package() -> Path:
    spec = importlib.util.find_spec("ttnn")
    assert spec and spec.origin
    return Path(spec.origin).parent


def _simulator_files() -> tuple[Path, Path]:
    library = Path(os.environ[SIMULATOR]).absolute()
    return library, library.with_name("soc_descriptor.yaml")


def _check_files(mode: Mode) -> None:
    if mode is Mode.SIMULATED:
        library, descriptor = _simulator_files()
        if not library.is_file():
            raise Untested(f"{SIMULATOR} names {library}, which is not a file; set it to ttsim's libttsim.so")
        if not descriptor.is_file():
            folder = _package() / "tt_metal/soc_descriptors"
            sources = "wormhole_b0_80_arch.yaml or blackhole_140_arch.yaml, whichever it simulates"
            raise Untested(f"the simulator needs {descriptor}; copy it from {folder}: {sources}")
        os.environ[SIMULATOR] = str(library)
    toolchain = Path(os.environ.get("TT_METAL_RUNTIME_ROOT") or _package()) / "runtime/sfpi"
    if not toolchain.is_dir() and not _SYSTEM_TOOLCHAIN.is_dir():
        raise Untested(
            f"device operations need Tenstorrent's sfpi toolchain; install the release of tenstorrent/sfpi that "
            f"{_package() / 'tt_metal/sfpi-version'} names, as {_SYSTEM_TOOLCHAIN} or {toolchain}"
        )


def _probe_simulator() -> None:
    """A simulator that does not suit ends the process, so each one is first opened in another."""
    times = "-".join(f"{path.stat().st_size}-{path.stat().st_mtime_ns}" for path in (*_simulator_files(), _package()))
    opened = cache_folder("ttnn") / f"opened-{times}"
    if opened.exists():
        return
    ending = run([sys.executable, "-Pc", _PROBE], limits=ResourceLimits(wall_seconds=_PROBE_SECONDS))
    if ending.status:
        said = (ending.output.decode(errors="replace") + ending.log).rpartition("Error: ")[2]
        how = ending.in_words(Wording("a process that tried"))
        raise _will_not_open(Mode.SIMULATED, how if ending.exceeded else gist(said)[-400:] or how)
    opened.touch()


def _will_not_open(mode: Mode, why: str) -> Untested:
    if mode is Mode.SIMULATED:
        library, descriptor = _simulator_files()
        check = f"that {library} is ttsim's library, that {descriptor.name} is for its chip, and that sfpi suits ttnn"
    else:
        check = f"that the driver tt-kmd is loaded and nothing else holds the card, or set {HOST_ONLY}=1"
    return Untested(f"the device will not open ({why}); check {check}")
