"""Reproduces every figure in the docs: python benchmarks/run_all.py [NAME...]. It needs an idle machine."""

import subprocess
import sys
from pathlib import Path
from time import monotonic

if __name__ == "__main__":
    scripts = sorted(Path(__file__).parent.glob("*.py"))
    benchmarks = {
        each.stem: each for each in scripts if each.name != Path(__file__).name and '"__main__"' in each.read_text()
    }
    if unknown := [name for name in sys.argv[1:] if name not in benchmarks]:
        sys.exit(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(benchmarks)}")
    failed = []
    for name in sys.argv[1:] or benchmarks:
        print(f"\n== {name}", flush=True)
        started = monotonic()
        if subprocess.run([sys.executable, benchmarks[name]]).returncode:
            failed.append(name)
        print(f"({monotonic() - started:.0f} s)", flush=True)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
