"""One copy through each runner, of up to 8 KiB and of 4 MiB: `python benchmarks/runners.py [RUNNER...]`."""

import os
import sys
import tempfile
from pathlib import Path

from baseline import campaign, campaign_rate, hypothesis_copy_rate, timed
from runner_copies import RUNNERS, SIZES

TARGET = f"{Path(__file__).with_name('runner_copies.py')}::timed"
EXAMPLE = Path(__file__).parents[1] / "examples" / "command_runner"
SECONDS = int(os.environ.get("LIMIT", 15))


def inputs_rate(runner: str, size: str) -> float:
    os.environ["TIMED"] = f"{runner} {size}"
    # This fills the cache of builds.
    campaign(TARGET, "--cases", "1")
    return campaign_rate(TARGET, "--time", f"{SECONDS}s", counting="inputs")


if __name__ == "__main__":
    hypothesis, mebibytes = hypothesis_copy_rate(5000), 4 * SIZES["large"][0] >> 20
    print(f"For each CPU-second of `run --time {SECONDS}s`. The Hypothesis test does {hypothesis:,.0f} inputs.")
    print(f"{'':12}{'small inputs':>14}{'x Hypothesis':>14}{'MiB of large ones':>19}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RUNNER"] = program = f"{folder}/runner"
        timed("cc", "-O2", "-o", program, EXAMPLE / "runner.c", EXAMPLE / "kernel.c")
        for name in sys.argv[1:] or RUNNERS:
            small, large = (inputs_rate(name, size) for size in SIZES)
            print(f"sf.{name:9}{small:14,.0f}{small / hypothesis:14.2f}{large * mebibytes:19,.1f}", flush=True)
