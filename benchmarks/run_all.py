"""Reproduces every figure in the docs: python benchmarks/run_all.py [NAME...]. It needs an idle machine."""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    scripts = sorted(Path(__file__).parent.glob("*.py"))
    benchmarks = [each for each in scripts if each.name != Path(__file__).name and '"__main__"' in each.read_text()]
    failed = []
    for script in (each for each in benchmarks if not sys.argv[1:] or each.stem in sys.argv[1:]):
        print(f"\n== {script.name}", flush=True)
        if subprocess.run([sys.executable, script]).returncode:
            failed.append(script.name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
