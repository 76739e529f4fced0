import pytest
from checkout import ROOT
from inprocess import checker, drawn_cases
from msgspec.structs import replace

import stridefuzz as sf
from stridefuzz.backends.tensix.planner import plan
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Move, Reshard, Sharding, Storage
from stridefuzz.targets import registry

EXAMPLE = ROOT / "examples/tensix_planner/planner.py"
L1, DRAM = Storage("l1"), Storage("dram")


def case_of(*storages, chip="wormhole", shape=(2, 9)):
    reshard = Reshard(shape, storages[0], tuple(map(Move, storages[1:])))
    count = shape[0] * shape[1]
    buffers = (Buffer("src", "u32", count, "input"), Buffer("dst", "u32", count, "output"))
    return Case(reshard, buffers, Knobs(chip=chip), may_refuse=True)


def check(planner, *storages, **options):
    return checker(sf.Tensix(planner)).check(case_of(*storages, **options))


def faults_of(script):
    exec(script, names := {"__name__": __name__})
    try:
        return names["test"]()
    except SystemExit as broken_rule:
        return [broken_rule.code]


def and_then(extra):
    def planner(job, noc):
        plan(job, noc)
        extra(job, noc)

    return planner


# As seen on the vendor's simulator.
@pytest.mark.parametrize(
    ("chip", "dram", "l1", "is_legal"),
    [
        ("wormhole", 3, 67, True),
        ("blackhole", 3, 67, True),
        ("wormhole", 0, 16, False),
        ("wormhole", 32, 0, True),
        ("blackhole", 32, 0, False),
    ],
)
def test_a_read_from_dram_must_be_congruent(chip, dram, l1, is_legal):
    def read(job, noc):
        noc.scratch(1)
        scratch = noc.scratch(256)
        noc.send(job.src.address(0, 0) + dram, scratch + -scratch % 64 + l1, 5)

    verdict = check(and_then(read), DRAM, L1, chip=chip).verdict
    assert verdict is None if is_legal else verdict.kind == "promise" and "differ modulo" in verdict.summary


@pytest.mark.parametrize(
    ("extra", "storages", "kind", "words"),
    [
        (lambda job, noc: noc.send(noc.scratch(9000), noc.scratch(9000), 8193), (L1, L1), "promise", "packet of 8,192"),
        (
            lambda job, noc: noc.send(job.src.address(0, 0), job.dst.address(0, 0), 4),
            (DRAM, DRAM),
            "promise",
            "neither",
        ),
        (lambda job, noc: noc.copy(job.src.address(1, 0), noc.scratch(4), 4), (L1, L1), "promise", "own copy"),
        (lambda job, noc: noc.store(job.dst.address(0, 0) + 48, b"x"), (L1, L1), "overrun", "byte 48 of t2"),
        (lambda job, noc: noc.store(job.src.address(0, 0), b"x"), (L1, L1), "clobber", "changes the source"),
        (lambda job, noc: noc.send(job.src.address(0, 0), noc.scratch(64), 49), (L1, L1), "overread", "49 bytes"),
        (lambda job, noc: noc.send(job.src.address(0, 0), -16, 4), (L1, L1), "overrun", "does not exist"),
        (lambda job, noc: noc.send(noc.scratch(4), job.dst.address(1, 0), 4), (L1, L1), "uninitialised", "row 1"),
        (lambda job, noc: noc.send(noc.scratch(4), noc.scratch(4), -4), (L1, L1), "promise", "negative size"),
        (lambda job, noc: noc.send(0.5, 0, 4), (L1, L1), "crash", "TypeError"),
        (lambda job, noc: noc.scratch(2 << 20), (L1, L1), "crash", "do not fit"),
    ],
)
def test_a_planners_mistake_is_named(extra, storages, kind, words):
    verdict = check(and_then(extra), *storages).verdict
    assert verdict.kind == kind
    assert words in verdict.summary
    planner, case = checker(sf.Tensix(and_then(extra))), case_of(*storages)
    files = planner.backend.reproducer(case, planner.expect(case))
    if kind == "crash":
        # No script can get hold of a local function.
        assert "repro.py" not in files
    else:
        assert faults_of(files["repro.py"])


def test_page_padding_is_free_but_the_rest_of_a_short_shard_is_guarded():
    short = Storage("l1", sharding=Sharding("height", (1, 1), (3, 9)))

    def scribble(offset):
        return check(and_then(lambda job, noc: noc.store(job.dst.address(1, 0) + offset, bytes(12))), L1, short).verdict

    assert scribble(36) is None
    assert "core (x=0, y=0), slot 2: 12 bytes written" in scribble(48).summary


def test_a_missing_barrier_shows():
    def planner(job, noc):
        scratch = noc.scratch(36)
        noc.send(job.src.address(0, 0), scratch, 36)
        noc.send(scratch, job.dst.address(0, 0), 36)

    assert check(planner, DRAM, DRAM, shape=(1, 9)).verdict.kind == "uninitialised"


def test_two_errors_that_cancel_are_caught_at_the_first():
    def swap_rows(job, noc):
        for row in (0, 1):
            noc.send(job.src.address(row, 0), job.dst.address(1 - row, 0), 36)

    (symptom,) = check(swap_rows, L1, L1, L1).verdict.symptoms
    assert symptom.text.startswith("step 2 (move), L1 bank 0, row 0: t2[0, 0] holds src element 9")


def test_a_planner_may_decline():
    def planner(job, noc):
        raise NotImplementedError("no DRAM")

    checked = check(planner, DRAM, L1)
    assert (checked.verdict, checked.refusal) == (None, "no DRAM")


def test_what_a_planner_did_before_it_declined_is_kept():
    short = Storage("l1", sharding=Sharding("height", (1, 1), (3, 9)))

    def declining(offset):
        def planner(job, noc):
            noc.send(job.src.address(0, 0), job.dst.address(0, 0) + offset, 16)
            raise NotImplementedError("too late")

        running, case = checker(sf.Tensix(planner)), replace(case_of(L1, short), may_refuse=True)
        expectation = running.expect(case)
        outcome = running.run(case, Setup(expectation.initial))
        assert outcome.refusal.message == "too late"
        src, dst = outcome.regions
        assert outcome.events or dst.after[offset:][:16] == src.after[:16]
        return faults_of(running.backend.reproducer(case, expectation)["repro.py"])

    assert declining(0) == []
    assert "of t2 is" in declining(96)[0]
    assert "leaves the memory" in declining(144)[0]


def test_a_step_that_is_declined_does_not_excuse_the_one_before():
    def planner(job, noc):
        if job.dst.name == "t3":
            raise NotImplementedError("no DRAM")

    running, case = checker(sf.Tensix(planner)), case_of(L1, L1, DRAM)
    assert running.check(case).verdict.kind == "unwritten"
    assert "of t2 is" in faults_of(running.backend.reproducer(case, running.expect(case))["repro.py"])[0]


def test_keywords_narrow_what_is_drawn():
    target = sf.Tensix(plan, dtypes="float16", layouts=["tile"], placements=["width"], spaces=["DRAM"], steps=["pad"])
    for case in drawn_cases(target, 100):
        assert (case.buffers[0].dtype, {step.verb for step in case.op.steps}) == ("f16", {"pad"})
        storages = [stage.step.to for stage in case.op.stages()]
        assert {(to.space, to.layout, to.sharding.strategy) for to in storages} == {("dram", "tile", "width")}
        assert checker(target).check(case).verdict is None
    with pytest.raises(BadInput, match="did you mean 'blackhole'"):
        sf.Tensix(plan, chips=["blackhol"])


def test_the_staged_example_passes():
    target = registry.load_file(EXAMPLE)["staged"]
    assert not any(checker(target).check(case).verdict for case in drawn_cases(target, 100))


def test_the_direct_example_is_shown_its_line(cli):
    (finding,) = cli("run", f"{EXAMPLE}::direct", "--cases", 100, "--seed", 1, "-j", 1, "--json").json["findings"]
    line = EXAMPLE.read_text().splitlines().index("        noc.send(src, dst, size)") + 1
    assert finding["kind"] == "promise"
    assert "differ modulo 16" in finding["summary"]
    assert f"planner.py:{line}" in finding["summary"]
