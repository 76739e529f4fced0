"""Users' kernels: a 1-D copy of up to 4,096 bf16 elements through each interface, and then at 64 MiB."""

from pathlib import Path

import copy_1d
from baseline import bare_loop_copy_rate, campaign_rate, hypothesis_copy_rate, rate

import stridefuzz as sf

TARGETS = Path(copy_1d.__file__)

if __name__ == "__main__":
    hypothesis, loop = hypothesis_copy_rate(), bare_loop_copy_rate()
    print(f"{'':32}{'cases per CPU-second':>22}{'x Hypothesis':>14}{'x bare loop':>13}")
    rates = {
        "Hypothesis": hypothesis,
        "bare loop": loop,
        "sf.C, stridefuzz run": campaign_rate(f"{TARGETS}::copy_1d", "--cases", "500000"),
        "sf.C, sf.check": rate(lambda: sf.check(copy_1d.copy_1d, cases=200_000)),
        "sf.Python, stridefuzz run": campaign_rate(f"{TARGETS}::in_python", "--cases", "30000"),
    }
    for name, cases in rates.items():
        print(f"{name:32}{cases:22,.0f}{cases / hypothesis:14.1f}{cases / loop:13.2f}")
    small, large = (
        campaign_rate(f"{TARGETS}::{name}", "--cases", cases)
        for name, cases in (("of_4_mib", "64"), ("of_64_mib", "4"))
    )
    print(f"sf.C moves {4 * small:,.0f} MiB per CPU-second in cases of 4 MiB, and {64 * large:,.0f} in cases of 64 MiB")
