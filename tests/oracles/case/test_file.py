import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inprocess import drawn_cases

from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.targets.builtin.c import TARGET

FILES = [
    case_file.CaseFile(format=case_file.FORMAT, target="c", fault="width", case=case)
    for case in drawn_cases(TARGET, 8192)[::257]
]
STORED = """{"format": 1, "target": "c", "case": {
  "op": {"family": "copy", "src": {"buffer": "src", "layout": {"shape": [2, [2]], "stride": [8, [-1]]}, "offset": 1},
                           "dst": {"buffer": "dst", "layout": {"shape": [2, [2]], "stride": [1, [2]]}}},
  "buffers": [{"name": "src", "dtype": "f16", "length": 10, "role": "input", "align": 2, "values": [1, 2, 3]},
              {"name": "dst", "dtype": "f16", "length": 4, "role": "output", "align": 2}],
  "placements": [6, "end"]}}"""


def test_files_and_seeds_give_back_the_case():
    for file in FILES:
        assert case_file.decode(case_file.encode(file)) == file
        assert hash(case_file.from_seed(case_file.to_seed(file)).case) == hash(file.case)


def test_a_stored_case_keeps_its_meaning():
    expected = TARGET.meaning.expect(case_file.decode(STORED).case).images["dst"].expected
    assert expected == bytes([2, 0, 1, 0, 1, 0, 3, 0])


def test_a_file_from_windows_loads(tmp_path):
    path = tmp_path / "case.json"
    path.write_bytes(b"\xef\xbb\xbf" + STORED.replace("\n", "\r\n").encode())
    assert case_file.read(path) == case_file.decode(STORED)


def test_letter_case_makes_no_difference():
    shouted = STORED.replace("f16", "F16").replace("copy", "Copy").replace("end", "END").replace("input", "Input")
    assert case_file.decode(shouted) == case_file.decode(STORED)


def test_a_seed_is_refused_wherever_it_is_cut():
    seed = case_file.to_seed(FILES[0])
    for length in range(len(seed)):
        with pytest.raises(BadInput, match="seed"):
            case_file.from_seed(seed[:length])
    assert case_file.from_seed(f" {seed[:50]}\n{seed[50:]}\n") == FILES[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 99', "newer than this stridefuzz"),
        ('"f16"', '"fp16"', "did you mean 'f16'"),
        ('"length": 10', '"length": 9', "reaches outside"),
        ('"length": 10', '"length": 10000000000', "the limit is"),
        ("[8, [-1]]", "[8, -1]", "nested differently"),
        ('[6, "end"]', '[7, "end"]', "multiple of 2"),
        ('"offset"', '"ofset"', "unknown field"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, old, new, message):
    path = tmp_path / "bad.json"
    path.write_text(STORED.replace(old, new))
    with pytest.raises(BadInput, match=f"bad.json: .*{message}"):
        case_file.read(path)


def places(value, path=()):
    yield path
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from places(child, (*path, key))


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 70) | st.integers() | st.sampled_from(["", "end", "src", "i4", "01"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["bits", "base", "shift"]), inner),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from(list(places(json.loads(STORED)))[1:]), JUNK)
def test_a_damaged_file_is_refused_or_has_a_meaning(place, junk):
    document = holder = json.loads(STORED)
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = junk
    with contextlib.suppress(BadInput):
        case = case_file.decode(json.dumps(document)).case
        if case.nbytes < 1 << 20:
            assert len(TARGET.meaning.expect(case).images) == len(case.buffers)
