import pytest

from stridefuzz.backends.toolchain import cache


@pytest.fixture
def built(tmp_path, monkeypatch):
    """Asks for a copy of the file `input`, and says what came and how many builds there have been."""
    monkeypatch.setenv("STRIDEFUZZ_CACHE", str(tmp_path / "cache"))
    source, builds = tmp_path / "input", []
    source.write_text("old")

    def build(folder):
        builds.append(folder)
        (folder / "output").write_text(source.read_text())
        return [source, tmp_path / "absent"]

    def ask(key=0):
        entry = cache.cached("kind", key, build)
        return (entry.folder / "output").read_text(), len(builds)

    return ask


def test_a_build_is_used_again_until_an_input_changes_or_appears(built, tmp_path):
    assert [built(), built()] == [("old", 1)] * 2
    (tmp_path / "input").write_text("newer")
    assert [built(), built()] == [("newer", 2)] * 2
    (tmp_path / "absent").touch()
    assert built() == ("newer", 3)


@pytest.mark.parametrize("name", ["output", "manifest"])
@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + bytes([old[-1] ^ 1])])
def test_a_damaged_file_is_built_again(built, tmp_path, name, damage):
    built()
    (file,) = tmp_path.glob(f"cache/kind/*/{name}")
    file.write_bytes(damage(file.read_bytes()))
    assert [built(), built()] == [("old", 2)] * 2


def test_the_oldest_entries_go(built, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_ENTRIES", 4)
    for key in range(9):
        built(key)
    assert 1 <= len(list(tmp_path.glob("cache/kind/*"))) <= 4


def test_no_two_results_share_a_path(tmp_path):
    first, second = (cache.cached("kind", tmp_path, lambda folder: []) for _ in range(2))
    assert first.folder != second.folder
