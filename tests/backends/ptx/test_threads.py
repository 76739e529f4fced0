"""Threads together: what orders their accesses, what they can wait for, and what they hand each other."""

import numpy as np
import pytest
from ptx import kernel_text, launch, load

from stridefuzz.backends.ptx.library import Option

SHARED = ".shared .align 16 .b32 s[64]; .shared .align 8 .b64 gate;"
# Thread 0 of block 0 is %p0. Its partner, in block 1 or else in warp 1, is %p1.
ROLES = """mov.u32 %r0, %nctaid.x; setp.eq.u32 %p0, %r0, 1; selp.u32 %r0, 32, 64, %p0; mad.lo.u32 %r1, b, 64, t;
    setp.eq.u32 %p0, %r1, 0; setp.eq.u32 %p1, %r1, %r0;"""
SPIN = "@!%p1 bra on; again: ld.volatile.global.u32 %r2, [y+4]; setp.eq.u32 %p2, %r2, 0; @%p2 bra again; on:"
GATE = "@%p0 mbarrier.init.shared.b64 [gate], 1; bar.sync 0;"
WAIT = "@!%p1 bra on; again: mbarrier.try_wait.parity.shared.b64 %p2, [gate], 0; @!%p2 bra again; on:"
BULK = """@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [gate], {};
    @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [x], 16, [gate];"""
COPY = "@%p0 cp.async.ca.shared.global [s], [x], 4; cp.async.commit_group;"
PUT, GET = "@%p0 st.shared.u32 [s], 7;", "@%p1 ld.shared.u32 %r2, [s];"
PUT_GLOBAL, GET_GLOBAL = "@%p0 st.global.u32 [y], 7;", "@%p1 ld.global.u32 %r2, [y];"
LOCKED = """@!%p3 bra on; again: atom.global.cas.b32 %r2, [y+4], 0, 1; setp.ne.u32 %p2, %r2, 0; @%p2 bra again;
    ld.global.u32 %r2, [y]; add.u32 %r2, %r2, 1; st.global.u32 [y], %r2; atom.global.exch.b32 %r2, [y+4], 0; on:"""


def run(body, grid=1, block=64, **more):
    kernel = load(kernel_text(f"{ROLES} {body}", SHARED))
    return launch(kernel, np.arange(1, 65, dtype="u4"), np.zeros(64, "u4"), grid, block, **more)


def kinds(body, grid=1, **more):
    """In both orders of the warps."""
    one, other = ([event.kind.value for event in run(body, grid, seed=seed, **more)[0].events] for seed in (0, 1))
    assert set(one) == set(other)
    return sorted(set(one))


@pytest.mark.parametrize(
    ("body", "grid"),
    [
        (PUT + "bar.sync 0;" + GET, 1),
        (PUT + "setp.lt.u32 %p2, t, 32; @%p2 bar.arrive 1, 64; @!%p2 bar.sync 1, 64;" + GET, 1),
        ("st.shared.u32 [s], 7; ld.shared.u32 %r2, [s];", 1),
        ("st.global.u32 [y], 7;", 3),
        (PUT_GLOBAL + "@%p1 st.global.u32 [y], 7;" * 2 + PUT_GLOBAL, 2),
        ("red.global.add.u32 [y], t;", 3),
        (PUT_GLOBAL + "@%p0 st.volatile.global.u32 [y+4], 1;" + SPIN + GET_GLOBAL, 1),
        (PUT_GLOBAL + "bar.sync 0; setp.eq.u32 %p3, %r1, 33; @%p3 red.global.add.u32 [y+4], 1;" + SPIN + GET_GLOBAL, 2),
        ("@%p1 bra on; " + SPIN.replace("%p1", "%p0") + " @%p1 st.volatile.global.u32 [y+4], 1;", 2),
        ("mov.pred %p3, 1;" + LOCKED, 2),
        (GATE + PUT + "@%p0 mbarrier.arrive.shared.b64 _, [gate];" + WAIT + GET, 1),
        (GATE + BULK.format(16) + WAIT + GET, 1),
        (COPY + "cp.async.wait_group 0; bar.sync 0;" + GET, 1),
        (COPY + "cp.async.commit_group; cp.async.wait_group 1; @%p0 ld.shared.u32 %r2, [s];", 1),
        (PUT + "setp.lt.u32 %p2, t, 2; @%p2 bar.warp.sync 3; @%p2 ld.shared.u32 %r2, [s];", 1),
        ("setp.lt.u32 %p2, t, 40; @!%p2 exit; bar.sync 0;", 1),
    ],
)
def test_what_is_ordered_or_harmless_raises_no_alarm(body, grid):
    assert kinds(body, grid) == []


@pytest.mark.parametrize(
    ("body", "grid"),
    [
        (PUT + GET, 1),
        (PUT + "bar.warp.sync -1;" + GET, 1),
        (GET + "bar.sync 0;" + GET + PUT, 1),
        ("st.shared.u32 [s], t;", 1),
        ("st.global.u32 [y], 7; st.global.u32 [y], 7; @%p1 st.global.u32 [y], 8;", 1),
        (PUT + "setp.eq.u32 %p2, t, 1; @%p2 ld.shared.u8 %r2, [s+3];", 1),
        (PUT + "setp.lt.u32 %p2, t, 2; @%p2 bar.warp.sync 3; setp.eq.u32 %p2, t, 2; @%p2 ld.shared.u32 %r2, [s];", 1),
        ("setp.lt.u32 %p2, t, 32; @%p2 st.shared.u32 [s], 7;" + GET, 1),
        (PUT_GLOBAL + "bar.sync 0;" + GET_GLOBAL, 2),
        ("ld.global.u32 %r2, [y]; bar.sync 0; @%p1 st.global.u32 [y], 1;", 2),
        (PUT_GLOBAL + "bar.sync 0; red.global.add.u32 [y], 1;", 2),
        ("red.global.add.u32 [y], 1; bar.sync 0;" + GET_GLOBAL, 2),
        ("red.cta.global.add.u32 [y], 1;", 2),
        ("@%p0 st.volatile.global.u32 [y+4], 1;" + PUT_GLOBAL + SPIN + GET_GLOBAL, 1),
        (PUT_GLOBAL + "@%p0 red.global.add.u32 [y+4], 1; @%p1 atom.global.add.u32 %r3, [y+4], 1;" + GET_GLOBAL, 2),
        (GATE + BULK.format(16) + "bar.sync 0;" + GET, 1),
        (GATE + "@%p0 mbarrier.arrive.shared.b64 _, [gate];" + PUT + WAIT + GET, 1),
        (COPY + "bar.sync 0;" + GET, 1),
        (COPY + "bar.sync 0; cp.async.wait_group 0;" + GET, 1),
        (COPY + "cp.async.wait_group 1; @%p0 ld.shared.u32 %r2, [s];", 1),
        ("@%p0 cp.async.bulk.global.shared::cta.bulk_group [y], [s], 16; cp.async.bulk.commit_group;" + PUT, 1),
    ],
)
def test_a_race_shows_in_either_order(body, grid):
    assert kinds(body, grid) == ["race"]


def test_a_race_names_both_accesses():
    (race,) = run(f"\n{PUT}\n{GET}")[0].events
    assert race.text.splitlines() == [
        "nothing orders another thread's write of byte 0 of the shared variable s, in k.ptx:7, and a read of it",
        "  write by thread (0, 0, 0) of block (0, 0, 0), at k.ptx:7",
        "  read by thread (32, 0, 0) of block (0, 0, 0), at k.ptx:8",
    ]


def test_a_lock_lets_each_thread_in_once():
    assert run("mov.pred %p3, 1;" + LOCKED, 3)[1][0] == 192


@pytest.mark.parametrize(("use", "found"), [("", []), ("@%p1 st.global.u32 [y+8], %r2;", ["race"])])
def test_in_tiled_code_a_copy_of_a_value_races_only_if_it_is_used(use, found):
    body = "ld.global.u32 %r2, [y]; add.u32 %r2, %r2, 1; @%p0 st.global.u32 [y], %r2;"
    # The order of the warps changes this sum too.
    rounding = "cvt.rn.f32.u32 %r3, t; ex2.approx.f32 %r3, %r3; red.global.add.f32 [y+4], %r3;"
    assert kinds(body + rounding + use, options=Option.TILED.value) == found


@pytest.mark.parametrize(
    "body",
    [
        "setp.lt.u32 %p2, t, 32; @%p2 bar.sync 1; @!%p2 bar.sync 2;",
        "bar.sync 1, 96;",
        "setp.lt.u32 %p2, t, 16; @%p2 bar.warp.sync -1; bar.sync 0;",
        SPIN,
        "again: bra again;",
        GATE + BULK.format(32) + WAIT,
    ],
)
def test_what_can_never_end_is_a_hang_at_once(body):
    assert kinds(body) == ["hang"]


def test_a_long_loop_is_no_hang():
    loop = "mov.u32 %r2, 0; again: add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 300000; @%p2 bra again;"
    outcome, y = run(loop + "st.global.u32 [y], %r2;")
    assert (outcome.events, y[0]) == ([], 300_000)


LANES = np.arange(64) % 32
STORE = "mad.wide.u32 y, t, 4, y; st.global.u32 [y], %r2;"


@pytest.mark.parametrize(
    ("body", "want"),
    [
        ("shfl.sync.up.b32 %r2, t, 2, 0, -1;", np.arange(64) - 2 * (LANES >= 2)),
        ("shfl.sync.down.b32 %r2, t, 3, 0x181f, -1;", np.arange(64) + 3 * (LANES % 8 < 5)),
        ("shfl.sync.idx.b32 %r2, t, 1, 0x101f, -1;", np.arange(64) // 16 * 16 + 1),
        (
            "and.b32 %r3, t, 1; setp.eq.u32 %p2, %r3, 0; @%p2 bra even; shfl.sync.bfly.b32 %r2, t, 1, 31, -1; bra on;"
            "even: shfl.sync.bfly.b32 %r2, 99, 1, 31, -1; on:",
            np.where(LANES % 2, 99, np.arange(64) + 1),
        ),
        ("setp.lt.u32 %p2, t, 35; vote.sync.ballot.b32 %r2, !%p2, -1;", [0] * 32 + [0xFFFFFFF8] * 32),
        ("shr.u32 %r2, t, 4; match.any.sync.b32 %r2, %r2, -1;", ([0xFFFF] * 16 + [0xFFFF0000] * 16) * 2),
        ("redux.sync.add.u32 %r2, t, -1;", [496] * 32 + [1520] * 32),
        ("setp.lt.u32 %p2, t, 41; bar.red.popc.u32 %r2, 0, %p2;", [41] * 64),
    ],
)
def test_lanes_hand_each_other_values(body, want):
    outcome, y = run(body + STORE)
    assert (outcome.events, y.tolist()) == ([], list(want))


def test_of_two_reads_of_what_nothing_wrote_the_one_that_matters_is_named():
    outcome, _ = run(f"\nld.shared.u32 %r3, [s];\nld.shared.u32 %r2, [s+4];\n{STORE}")
    assert (outcome.events, outcome.find_unwritten_read()[0]) == ([], "k.ptx:8")


@pytest.mark.parametrize(
    "body",
    [
        "",
        ".local .b32 l; ld.local.u32 %r2, [l];",
        "setp.lt.u32 %p2, t, 31; @!%p2 exit; shfl.sync.idx.b32 %r2, t, 31, 31, -1;",
    ],
)
def test_registers_local_memory_and_absent_lanes_hold_poison(body):
    assert run(body + STORE, seed=3)[1][0] != run(body + STORE, seed=5)[1][0]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (
            "ld.shared.u32 %r2, [s+256];",
            "a read of 4 bytes ends 4 bytes past the end of the shared variable s (256 bytes long)",
        ),
        ("st.shared.u8 [s-1], 0;", "a write of 1 byte starts 1 byte before the start of the shared variable s"),
        (
            ".local .align 4 .b8 l[6]; st.u32 [l+4], 0;",
            "ends 2 bytes past the end of the local variable l (6 bytes long)",
        ),
        (".const .b32 k = 1; mov.u64 %d0, k; st.u32 [%d0], 0;", "a write of 4 bytes goes to the constant variable k"),
        ("ld.global.v2.u32 {%r2, %r3}, [x+4];", "must be aligned to 8 bytes is misaligned"),
        ("ld.global.u32 %r2, [8];", "null pointer"),
        ("setp.eq.u32 %p2, t, 5; @%p2 bar.warp.sync 1;", "mask leaves it out"),
        ("mbarrier.arrive.shared.b64 _, [gate];", "before it is initialised"),
        ("trap;", "ran into a trap"),
    ],
)
def test_a_fault_says_what_it_is_and_where(body, text):
    (event,) = run(body)[0].events
    assert (text in event.text, event.where) == (True, "k.ptx:6")


@pytest.mark.parametrize(
    ("grid", "block", "shared", "is_refused"),
    [
        ((1, 65535, 1), 1, 0, False),
        ((1, 1, 65536), 1, 0, True),
        (1, (32, 32), 227 << 10, False),
        (1, (33, 32), 0, True),
        (1, (1, 1, 65), 0, True),
        (1, 0, 0, True),
        (1, 1, (227 << 10) + 1, True),
    ],
)
def test_a_launch_has_the_limits_of_a_card(grid, block, shared, is_refused):
    assert bool(run("", grid, block, shared=shared)[0].refusal) == is_refused
