"""Which stray accesses are one bug."""


def sites(scenarios, label, by):
    return [event.site for event in scenarios("sites.c").outcome(label, by).events]


def test_a_wrong_stride_has_one_site_whichever_store_strays_first(scenarios):
    events = [scenarios("sites.c").outcome("unrolled", by).events for by in (2, 5, 6)]
    assert {event.site for (event,) in events} == {"sites.c: for (int i = 0; i < 32; i += 4 * stride) {"}
    assert [event.where.partition(": ")[0] for (event,) in events] == ["sites.c:14", "sites.c:13", "sites.c:11"]


def test_a_loop_that_strays_on_every_trip_hides_no_later_one(scenarios):
    loop = "sites.c: for (int i = 0; i < {}; i++)"
    later = [loop.format("second"), f"{loop.format('second')} (#2)"]
    assert sites(scenarios, "two_loops", 2) == later
    assert sites(scenarios, "two_loops", 3) == [loop.format("first"), *later]


def test_each_branch_outside_a_loop_is_a_site_even_on_one_line(scenarios):
    alone = [site for by in (1, 2, 4, 8) for site in sites(scenarios, "branches", by)]
    assert len(set(alone)) == len(alone) == 4
    assert sites(scenarios, "branches", 15) == alone
