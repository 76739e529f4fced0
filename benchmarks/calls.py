"""Users' kernels, in distinct inputs for each CPU-second: a 1-D copy through each interface; then other kernels."""

import os
import tempfile
from pathlib import Path
from statistics import median

import copy_1d
from baseline import COPY_SOURCE, bare_loop_copy_rate, campaign, campaign_rate, hypothesis_copy_rate, rate
from libfuzzer import LibFuzzer
from time_to_bug import PAIRS, SUITE

import stridefuzz as sf

TARGETS = Path(copy_1d.__file__)
#: Of the other kernels, every so many are timed against libFuzzer.
EVERY = 4
#: Each fuzzer gets as long as a campaign takes by default.
SECONDS = int(os.environ.get("LIMIT", 30))


def inputs_rate(target: str | Path, cases: int) -> float:
    return campaign_rate(target, "--cases", str(cases), counting="inputs")


def beside_hypothesis() -> None:
    hypothesis = hypothesis_copy_rate(5000)
    by_command = inputs_rate(f"{TARGETS}::copy_1d", 500_000)
    # `sf.check` counts cases. The same seed gives the same inputs.
    shares = {cases: share_of_inputs(cases) for cases in (500_000, 10_000)}
    rates = {
        "Hypothesis": hypothesis,
        "bare loop": bare_loop_copy_rate(50_000),
        "sf.C, stridefuzz run": by_command,
        **{
            f"sf.C, sf.check of {cases:,} cases": share * rate(lambda: sf.check(copy_1d.copy_1d, cases=cases, seed=0))  # noqa: B023
            for cases, share in shares.items()
        },
        "sf.Python, stridefuzz run": inputs_rate(f"{TARGETS}::in_python", 300_000),
        "sf.C, the 33 correct twins, 50,000 cases each": inputs_rate(SUITE.with_name("correct.py"), 50_000),
    }
    print(f"{'with a numpy reference':46}{'inputs per CPU-second':>22}{'x Hypothesis':>14}")
    for name, inputs in rates.items():
        print(f"{name:46}{inputs:22,.0f}{inputs / hypothesis:14.1f}", flush=True)


def share_of_inputs(cases: int) -> float:
    results = campaign(f"{TARGETS}::copy_1d", "--cases", str(cases), "--seed", "0")[1]
    return results["inputs"] / results["cases"]


def beside_libfuzzer(folder: Path) -> None:
    rival = LibFuzzer([COPY_SOURCE, *sorted(SUITE.parent.glob("*.c"))], folder)

    def row(label: str, target: str, kernel: str, draw) -> float:
        ours = campaign_rate(target, "--time", f"{SECONDS}s", counting="inputs")
        run = rival.run(kernel, kernel, sf.kernel(RUNNERS[kernel], draw, reference=RUNNERS[kernel]), draw, 0, SECONDS)
        theirs = run.runs / run.seconds
        print(f"{label:30}{ours:14,.0f}{theirs:14,.0f}{ours / theirs:10.2f}", flush=True)
        return ours / theirs

    print(f"{'with a C reference':30}{'stridefuzz':>14}{'libFuzzer':>14}{'ratio':>10}")
    row("a copy of 2 KiB", f"{TARGETS}::of_2_kib_against_c", "copy_1d", copy_1d.line(1024, 1024))
    row("a copy of up to 8 KiB", f"{TARGETS}::against_c", "copy_1d", copy_1d.line(0, 4096))
    twins = SUITE.with_name("correct_against_c.py")
    ratios = [row(pair.name, f"{twins}::{pair.name}", pair.name, pair.draw) for pair in PAIRS[::EVERY]]
    print(f"the median of those twins{median(ratios):43.2f}")


RUNNERS = {"copy_1d": copy_1d.in_c} | {pair.name: sf.C(SUITE.with_name(pair.source), pair.name) for pair in PAIRS}

if __name__ == "__main__":
    beside_hypothesis()
    with tempfile.TemporaryDirectory() as temporary:
        beside_libfuzzer(Path(temporary))
    small, large = (inputs_rate(f"{TARGETS}::{name}", cases) for name, cases in (("of_4_mib", 256), ("of_64_mib", 16)))
    print(
        f"sf.C takes {4 * small:,.0f} MiB of new data per CPU-second in cases of 4 MiB, and {64 * large:,.0f} at 64 MiB"
    )
