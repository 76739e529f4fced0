"""A fault of stridefuzz costs its kernel, and not the rest of the campaign."""

from checkout import ROOT

FAULTY = """
class Faulty(MemoryViews):
    def kernel_of(self, case):
        return case.buffers[0].dtype

    def build(self, cases):
        if any(case.buffers[0].dtype == "u64" for case in cases):
            raise RuntimeError("a planted slip")
        return super().build(cases)


class Rare(Slices):
    def kernel(self, draw):
        return draw.due(["u8"] * 7 + ["u64"]) or "u8"


faulty = Target(description="", family=Copy, generator=Rare(), meaning=CopyMeaning(), backend=Faulty)
"""


def test_a_kernel_that_we_fail_to_build_is_left_out_whole(cli, tmp_path):
    (source,) = (ROOT / "examples/third_party_backend").glob("*.py")
    (tmp_path / "slips.py").write_text(source.read_text() + FAULTY)
    done = cli("run", "slips.py::faulty", "--cases", 1024, "--seed", 0, "-j", 1, "--json")
    assert done.returncode == 3 and "a planted slip" in done.output
    assert done.json["cases"] == 1024 - 128
