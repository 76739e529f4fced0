from calls import cases
from inprocess import checker
from msgspec.structs import replace

import stridefuzz as sf


def test_a_wrong_maximum_is_not_taken_for_a_misplaced_element_where_the_data_repeats():
    def terms(draw):
        return draw.input("u32", 256), draw.output("u32", 1)

    def first_half(src, dst):
        dst[0] = src[:128].max()

    target = sf.kernel(sf.Python(first_half), terms)(lambda src, dst: dst.fill(src.max()))
    judge, first = checker(target), cases(target, 1)[0]
    verdicts = [judge.probe(replace(first, seed=seed, data_seed=seed + 500 << 12)).verdict for seed in range(1, 200)]
    summaries = [verdict.summary for verdict in verdicts if verdict]
    assert len(summaries) > 30
    assert [summary for summary in summaries if "holds src element" in summary] == []
