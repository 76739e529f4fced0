"""The HTML page in Chromium, opened as a file, with no network."""

import shutil
import subprocess
import zipfile

import nights
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.needs("chromium", "playwright")]

SOURCE = """
void far(const int *src, const int *other, int *dst, int n) {
    for (int i = 0; i < n; i++) dst[i] = src[i];
    dst[10005] = other[10007];
    dst[10030] = src[10010];
}
"""
TARGET = """
import stridefuzz as sf

def lines(draw):
    n = draw.size(10040, 10041)
    return draw.input("i32", n), draw.input("i32", n), draw.output("i32", n), n

@sf.kernel(sf.C("far.c", "far"), lines)
def far(src, other, dst, n):
    dst[:] = src
"""
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
WIDTHS = [390, 800, 1280]
NOTE = "cell => getComputedStyle(cell, '::after').content"


@pytest.fixture(scope="module")
def report(first_night, tmp_path_factory):
    folder = shutil.copytree(first_night.folder, tmp_path_factory.mktemp("page"), dirs_exist_ok=True)
    (folder / "far.c").write_text(SOURCE)
    (folder / "far.py").write_text(TARGET)
    for target in (["c", "--fault", "stride", "--cases", 600], ["far.py", "--cases", 4]):
        run = nights.start(folder, "run", *target, "--seed", 2, "-j", 1, "--out", "out")
        log = run.communicate(timeout=600)
        assert run.returncode == 1, log
    nights.start(folder, "report", "out").communicate(timeout=600)
    return folder / "out/report.html"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def page(browser, report):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        yield page


def card(page, name):
    return page.locator(".finding", has=page.locator("h3", has_text=name)).first


def test_the_worst_come_first_and_planted_faults_apart(page):
    badges = page.locator(".list").first.locator(".badge")
    assert badges.all_text_contents() == ["memory error", "wrong data", "wrong data"]
    assert len({badge.evaluate("badge => getComputedStyle(badge).backgroundColor") for badge in badges.all()}) == 2
    planted = page.locator("h2:text('Planted faults') ~ .finding .standing")
    assert set(planted.all_text_contents()) == {"planted"} and planted.count() == page.locator(".finding").count() - 3


@pytest.mark.parametrize("width", WIDTHS)
def test_the_keyboard_reaches_the_command_and_each_wrong_cell(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.locator(".list a", has_text="far: mismatch").press("Enter")
    focused, copied, notes = page.locator(":focus"), [], []
    for _ in range(7):
        page.keyboard.press("Tab")
        copied.append(focused.evaluate("box => box.value?.slice(box.selectionStart, box.selectionEnd)"))
        notes.append(focused.evaluate(NOTE))
    (command,) = filter(None, copied)
    assert command.startswith("stridefuzz repro far.py::far sf")
    first, second = (note for note in notes if note != "none")
    assert "from other element 10007" in first and "from src element 10010" in second
    shown = card(page, "far: mismatch").locator("b.wrong").all_inner_texts()
    assert [text.split() for text in shown] == [["other", "10007"], ["src", "10010"]]


@pytest.mark.parametrize("width", WIDTHS)
def test_nothing_is_cut_off_or_too_small(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    card(page, "far: mismatch").locator("b.wrong").last.focus()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert min(page.locator(".map b:visible").evaluate_all("cells => cells.map(cell => cell.offsetWidth)")) >= 24
    assert min(link.bounding_box()["width"] for link in page.locator(".list a").all()) >= 300


def test_one_download_shows_the_bug(page, tmp_path):
    with page.expect_download() as started:
        card(page, "two_bugs: overrun").get_by_text("Download the reproducer").press("Enter")
    zipfile.ZipFile(started.value.path()).extractall(tmp_path)
    (folder,) = tmp_path.iterdir()
    done = subprocess.run(["sh", "repro.sh"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, "FAILED" in done.stdout) == (1, True), done
