"""Programs and cases for each second of CPU time, against one `iree-compile` call for each case."""

import shutil
import subprocess
import sys
import tempfile
from math import inf
from pathlib import Path

from baseline import cpu_seconds

from stridefuzz.backends.program.iree.compiler import IreeCompiler
from stridefuzz.backends.program.iree.emit import function_source
from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.draw.sequence import Sequence
from stridefuzz.targets import registry
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

SEED = int(sys.argv[1]) if len(sys.argv) > 1 else 0
#: The baseline compiles one in this many of the programs.
SAMPLE = 3
#: Each has flags of its own, and the cost of two may differ threefold.
BATCHES = 8


class Timed(Checker):
    """Counts the CPU seconds that go to building batches, with all that is built again after a failure."""

    building = 0.0

    def prepare(self, cases):
        started = cpu_seconds()
        super().prepare(cases)
        self.building += (cpu_seconds() - started) * (len(cases) > 1)


def new_checker():
    checker = Timed(registry.load_backend("iree"), None)
    checker.backend.versions()
    return checker


def campaign(checker):
    """Draws, compiles, runs and judges as a worker does. Gives each batch's cases by program, and its CPU seconds."""
    sequence, fuzzer = Sequence(checker.target.generator, SEED), Fuzzer(checker)
    for start in range(0, BATCHES * sequence.per_batch, sequence.per_batch):
        done, stop, started = start, start + sequence.per_batch, cpu_seconds()
        while done < stop:
            done = fuzzer.fuzz(Fuzz(SEED, done, stop, inf, inf)).stop
        seconds, programs = cpu_seconds() - started, {}
        for shape in sequence.shapes(start, stop):
            programs.setdefault((shape.cases[0].op.graph, shape.cases[0].knobs), set()).update(shape.cases)
        yield programs, seconds


def compile_each(command, programs):
    """The CPU seconds. The baseline is not charged for running or checking them."""
    with tempfile.TemporaryDirectory() as folder:
        source, started = Path(folder, "program.mlir"), cpu_seconds()
        for graph, knobs in programs:
            source.write_text(function_source("main", graph, knobs.typed(IreeKnobs)))
            subprocess.run([*command, source, *knobs.typed(IreeKnobs).flags()], capture_output=True)
        return cpu_seconds() - started


def start_up(command):
    started = cpu_seconds()
    subprocess.run([*command, "--version"], capture_output=True, check=True)
    return cpu_seconds() - started


def show(label, programs, cases, baseline=None):
    ratios = f"  {programs / baseline:5.1f}x programs, {cases / baseline:5.0f}x cases" if baseline else ""
    print(f"{label:46}{programs:6.2f} programs/s {cases:8.1f} cases/s{ratios}")


def main():
    launcher = [shutil.which("iree-compile", path=Path(sys.executable).parent)]
    checker, programs, seconds, sampled, stock_seconds = new_checker(), {}, 0.0, 0, 0.0
    # The two take turns, since a shared machine's speed drifts.
    for batch, its_seconds in campaign(checker):
        programs, seconds, sample = programs | batch, seconds + its_seconds, list(batch)[::SAMPLE]
        sampled, stock_seconds = sampled + len(sample), stock_seconds + compile_each(launcher, sample)
    stock, all_cases = sampled / stock_seconds, sum(map(len, programs.values()))
    bare = 1 / (1 / stock - start_up(launcher) + start_up(IreeCompiler().command))
    show("iree-compile, once for each case", stock, stock)
    show("  less the start-up of its Python launcher", bare, bare, stock)
    show("stridefuzz iree, compiling", len(programs) / checker.building, all_cases / checker.building, stock)
    show("  with drawing, running and judging", len(programs) / seconds, all_cases / seconds, stock)

    checker, started = new_checker(), cpu_seconds()
    dynamic = [cases for (graph, _), cases in programs.items() if graph.symbols][:12]
    cases = [case for group in dynamic for case in group]
    checker.prepare(cases)
    for case in cases:
        checker.judge(case, checker.expect(case))
    seconds = cpu_seconds() - started
    show("  its dynamic programs alone", len(dynamic) / seconds, len(cases) / seconds, stock)
    print(f"  each at {len({case.op for case in cases}) / len(dynamic):.0f} distinct shapes")


if __name__ == "__main__":
    main()
