import subprocess
import sys

import pytest

SIZE = 32 << 20
KERNEL = f"""
import stridefuzz as sf

@sf.kernel(sf.C("k.c", "k"), lambda draw: (draw.input("u8", {SIZE}), draw.output("u8", {SIZE}), {SIZE}))
def k(src, dst, n):
    dst[:] = src
"""
# A process of its own, whose children are only those of this campaign.
PEAK = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], capture_output=True).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.slow
def test_a_large_failing_case_takes_under_eight_times_its_buffers(tmp_path):
    (tmp_path / "k.c").write_text("void k(char *s, char *d, long n) { __builtin_memcpy(d, s, n); d[n / 2] ^= 1; }")
    (tmp_path / "t.py").write_text(KERNEL)
    campaign = [sys.executable, "-m", "stridefuzz", "run", "t.py", "-j", "1", "--cases", "1", "--seed", "1"]
    status, kilobytes = map(int, subprocess.check_output([sys.executable, "-c", PEAK, *campaign], cwd=tmp_path).split())
    assert status == 1
    assert 2 * SIZE < kilobytes << 10 < 8 * 2 * SIZE
