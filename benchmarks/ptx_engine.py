"""The PTX engine: the CUDA example through each interface, and how time and memory grow with a launch."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from baseline import campaign_rate, rate

import stridefuzz as sf
from stridefuzz.targets import registry

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests" / "support"))

from ptx import kernel_text, launch, load  # noqa: E402

EXAMPLE = ROOT / "examples" / "cuda_transpose" / "target.py"
# Each trip goes through shared memory. The last block to count itself reads what all blocks wrote.
KERNEL = """
    ld.global.u32 %r0, [x]; mov.u32 %r1, s; mad.lo.u32 %r2, t, 4, %r1; xor.b32 %r3, t, 255; mad.lo.u32 %r3, %r3, 4, %r1;
    again: st.shared.u32 [%r2], %r0; bar.sync 0; ld.shared.u32 %r4, [%r3]; bar.sync 0;
    sub.u32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra again;
    mad.lo.u32 %r5, b, 256, t; mad.wide.u32 %d0, %r5, 4, y; st.global.u32 [%d0+4], %r4; bar.sync 0;
    setp.ne.u32 %p0, t, 0; @%p0 exit; atom.global.add.u32 %r6, [y], 1; setp.ne.u32 %p0, %r6, b; @%p0 trap;
    mov.u32 %r7, %nctaid.x; add.u32 %r6, %r6, 1; setp.ne.u32 %p0, %r6, %r7; @%p0 exit;
    each: sub.u32 %r7, %r7, 1; mad.wide.u32 %d0, %r7, 1024, y; ld.global.u32 %r4, [%d0+4];
    setp.ne.u32 %p0, %r7, 0; @%p0 bra each;
"""


def cost(blocks: int, trips: int) -> tuple[float, float]:
    """Nanoseconds and bytes of peak memory, for each trip of each thread."""
    kernel = load(kernel_text(KERNEL, ".shared .align 4 .b32 s[256];"))
    arrays = np.array([trips], "u4"), np.zeros(1 + 256 * blocks, "u4")
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    assert not launch(kernel, *arrays, blocks, 256)[0].events
    seconds, grown = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return seconds * 1e9 / (256 * blocks * trips), 1024 * grown / (256 * blocks * trips)


if __name__ == "__main__":
    target = registry.load_file(EXAMPLE)["fixed"]
    print(f"stridefuzz run {campaign_rate(f'{EXAMPLE}::fixed', '--cases', '40000'):8,.0f} cases per CPU-second")
    print(f"sf.check       {rate(lambda: sf.check(target, cases=40_000)):8,.0f}")
    print(f"{'blocks':>8}{'trips':>8}{'ns a trip':>12}{'bytes a trip':>14}")
    for blocks, trips in ((1000, 8), (10_000, 8), (50_000, 8), (100, 80), (100, 800), (100, 4000)):
        with ProcessPoolExecutor(1) as fresh:
            nanoseconds, size = fresh.submit(cost, blocks, trips).result()
        print(f"{blocks:8,}{trips:8,}{nanoseconds:12.1f}{size:14.1f}")
