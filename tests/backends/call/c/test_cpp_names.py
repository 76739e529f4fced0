import subprocess

import pytest
from folders import write
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.backends.toolchain.compiler import host_compiler
from stridefuzz.oracles.case.errors import BadInput

TEMPLATE = "template <class T> void f(const T *src, T *dst, int n) { while (n--) dst[n] = src[n]; }\n"
# Unlike the template, it leaves out an element.
BODY = "{ f<unsigned char>(src, dst, n - 1); }"
PLAIN = f"void f(const unsigned char *src, unsigned char *dst, int n) {BODY}"


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.needs(name)) for name in ("g++", "clang++")])
def kernel(request, monkeypatch, tmp_path):
    def line(draw):
        return draw.input("u8", 5), draw.output("u8", 5), 5

    def copy(src, dst, n):
        dst[:] = src

    def make(source, symbol="f", **options):
        (tmp_path / "k.cc").write_text(source)
        return sf.kernel(sf.C(tmp_path / "k.cc", symbol, **options), line)(copy)

    monkeypatch.setenv("CXX", request.param)
    host_compiler.cache_clear()
    yield make
    host_compiler.cache_clear()


def verdict(kernel):
    return checker(kernel).check(drawn_cases(kernel, 1)[0]).verdict


def test_a_plain_function_is_told_from_its_template_also_in_the_reproducer(kernel, tmp_path):
    target = kernel(f'{TEMPLATE}extern "C" {PLAIN}')
    assert verdict(target).kind == "unwritten"
    (case,) = drawn_cases(target, 1)
    write(tmp_path, target.backend(None).reproducer(case, target.meaning.expect(case)))
    done = subprocess.run(["sh", tmp_path / "repro.sh"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("FAILED"), done.stderr) == (1, 2, "")


def test_it_may_be_static_and_take_the_types_of_its_namespace(kernel):
    plain = f"static inline void f(const byte *__restrict src, byte *const dst, count n = FIVE) noexcept {BODY}"
    source = f"namespace ns {{ typedef unsigned char byte; enum count {{ FIVE = 5 }}; {TEMPLATE}{plain} }}"
    assert verdict(kernel(source, "ns::f", checks=False)).kind == "unwritten"


@pytest.mark.parametrize(
    ("source", "message"),
    [(TEMPLATE, "it is a template; give its arguments"), (f"{TEMPLATE}{PLAIN} void f(int) {{}}", "it is overloaded")],
)
def test_a_name_that_is_no_one_function_says_why(kernel, source, message):
    with pytest.raises(BadInput, match=message):
        verdict(kernel(source, checks=False))
