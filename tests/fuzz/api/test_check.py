import pytest

import stridefuzz as sf


def line(draw):
    n = draw.size(0, 100)
    return draw.input("bf16", n), draw.output("bf16", n)


def copying(most):
    def copy(src, dst):
        dst[:most] = src[:most]

    @sf.kernel(sf.Python(copy), line)
    def local(src, dst):
        dst[:] = src

    return local


def test_a_right_kernel_passes():
    assert sf.check(copying(100), cases=300) == 300


def test_a_wrong_kernel_fails_with_its_shrunk_report():
    with pytest.raises(AssertionError, match=r"unwritten: dst\[40\] was never written\n(?s:.*)seed=7"):
        sf.check(copying(40), cases=300, seed=7)


def test_a_reference_that_raises_shows_its_line():
    @sf.kernel(copying(100).runner, line)
    def broken(src, dst):
        dst[:] = src[:, 0]

    with pytest.raises(ValueError, match=r"test_check.py:\d+: dst\[:\] = src\[:, 0\]"):
        sf.check(broken)


def test_a_file_with_no_kernels_is_refused(cli, tmp_path):
    (tmp_path / "empty.py").write_text("import stridefuzz\n")
    done = cli("run", "empty.py")
    assert (done.returncode, "defines no kernels" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
