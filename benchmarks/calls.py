"""Users' kernels: a 1-D copy of up to 4,096 bf16 elements through each interface; then other kernels and sizes."""

from pathlib import Path

import copy_1d
from baseline import bare_loop_copy_rate, campaign_rate, hypothesis_copy_rate, rate
from bugs import SUITE

import stridefuzz as sf
from stridefuzz.draw.sequence import Sequence

TARGETS = Path(copy_1d.__file__)
CASES = 1_000_000


def share_with_new_data() -> float:
    """Of the cases that `sf.C` runs. The others are the same arguments and data at other addresses."""
    return (
        sum(
            len({case.seed for case in shape.cases})
            for shape in Sequence(copy_1d.copy_1d.generator, 0).shapes(0, CASES)
        )
        / CASES
    )


if __name__ == "__main__":
    hypothesis, loop = hypothesis_copy_rate(5000), bare_loop_copy_rate(50_000)
    print(f"{'':44}{'cases per CPU-second':>22}{'x Hypothesis':>14}{'x bare loop':>13}")
    in_c = campaign_rate(f"{TARGETS}::copy_1d", "--cases", str(CASES))
    rates = {
        "Hypothesis": hypothesis,
        "bare loop": loop,
        "sf.C, stridefuzz run": in_c,
        "  its cases with new arguments and data": in_c * share_with_new_data(),
        "sf.C, sf.check": rate(lambda: sf.check(copy_1d.copy_1d, cases=CASES)),
        "sf.C, sf.check of 10,000 cases": rate(lambda: sf.check(copy_1d.copy_1d)),
        "sf.Python, stridefuzz run": campaign_rate(f"{TARGETS}::in_python", "--cases", "60000"),
        "sf.C, the 33 correct twins, 50,000 cases each": campaign_rate(
            SUITE.with_name("correct.py"), "--cases", "50000"
        ),
    }
    for name, cases in rates.items():
        print(f"{name:46}{cases:20,.0f}{cases / hypothesis:14.1f}{cases / loop:13.2f}")
    small, large = (
        campaign_rate(f"{TARGETS}::{name}", "--cases", cases)
        for name, cases in (("of_4_mib", "256"), ("of_64_mib", "16"))
    )
    print(f"sf.C moves {4 * small:,.0f} MiB per CPU-second in cases of 4 MiB, and {64 * large:,.0f} in cases of 64 MiB")
