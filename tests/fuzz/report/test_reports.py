import base64
import contextlib
import io
import json
import random
import re
import shutil
import subprocess
from functools import reduce
from html.parser import HTMLParser
from operator import getitem
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest
from checkout import ROOT
from msgspec.structs import replace
from nights import KINDS, TARGET

from stridefuzz.campaign.results import read_results
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.report import html, junit, markdown
from stridefuzz.report.cards import cards
from stridefuzz.report.summary import summarise
from stridefuzz.store.finding import Finding

HOSTILE = '</pre></style>]]><script>alert("x")</script> \x1b[31m\x00 ``` | [a](https://example.org) &amp;'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def tips(self, state):
        return [tag["data-tip"] for _, tag in self.tags if "data-tip" in tag and state in tag["class"].split()]


def test_junit_has_a_failure_for_each_finding(first_night):
    root = ElementTree.parse(first_night.folder / "junit.xml").getroot()
    assert sorted(failure.get("type") for failure in root.iter("failure")) == KINDS
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("3", "2", "0")


def test_markdown_gives_each_seed(first_night):
    text = (first_night.folder / "summary.md").read_text()
    assert [finding["seed"] in text for finding in first_night.json["findings"]] == [True, True]


def test_the_map_says_where_wrong_and_stray_elements_came_from(night, quick):
    assert quick("report", "out").exit_code == 0
    page = Page((night / "out/report.html").read_text())
    (wrong,), (stray,) = page.tips("wrong"), page.tips("stray")
    assert re.fullmatch(r"dst element 5: wrong\n.*\nfrom src element 7\nexpected .*from src element 5", wrong)
    assert re.fullmatch(r"dst element 3, past its end: stray\n.*\nfrom src element 0", stray)
    assert len(page.tips("right")) == 3 + 41


def test_the_page_loads_nothing(first_night):
    text = (first_night.folder / "page.html").read_text()
    links = [value for _, tag in Page(text).tags for name, value in tag.items() if name in ("src", "href")]
    assert links and all(link.startswith(("#", "data:")) for link in links) and "url(" not in text


def test_compiler_output_and_names_stay_text(night, quick):
    quick("corpus", "add", "out/two_bugs-mismatch-1", "--note", HOSTILE, "--link", "javascript:alert(1)")
    quick("run", "--resume", "--out", "out", "--corpus", "corpus")
    path = night / "out/two_bugs-overrun-1/finding.json"
    details = json.loads(path.read_text())
    details["verdict"]["bugs"][0]["symptoms"][0]["text"] = details["diff"] = details["memory"][0]["name"] = HOSTILE
    path.write_text(json.dumps(details))
    assert quick("report", "out", "--junit", "j.xml", "--markdown", "m.md").exit_code == 0
    assert '<script>alert("x")' in ElementTree.parse(night / "j.xml").find(".//failure").get("message")
    markdown = (night / "m.md").read_text()
    for page in (Page((night / "out/report.html").read_text()), Page(markdown)):
        assert page.text.count('<script>alert("x")') >= 3
        assert not [tag for name, tag in page.tags if name == "script" or "javascript" in tag.get("href", "")]
    assert "[a](" not in re.sub(r"<pre>.*?</pre>", "", markdown, flags=re.S)


def test_a_night_with_no_cases_claims_no_result(project, quick):
    (project / "buggy.c").write_text("no C")
    assert quick("run", TARGET, "--cases", 1, "--html", "page.html", "--markdown", "m.md").exit_code in (2, 3)
    for text in (Page((project / "page.html").read_text()).text, (project / "m.md").read_text()):
        assert "no case ran" in text and not re.search("0 findings|0new|No case failed", text)


def test_a_long_reproducer_is_whole_in_the_download_or_is_said_to_be_missing(night):
    results, _ = read_results([night / "out"])
    documents = results.findings[0].documents
    documents.files["repro.c"] = text = "/* long */\n" * 30_000
    page = Page(html.render(results))
    links = [tag["href"].partition(",")[2] for _, tag in page.tags if "download" in tag]
    archives = [ZipFile(io.BytesIO(base64.b64decode(link))) for link in links]
    assert text.encode() in [archive.read(name) for archive in archives for name in archive.namelist()]
    assert "310,000 more characters" in page.text
    documents.carried["sources/libk.a"] = bytes(17 << 20)
    assert "too large for this page" in html.render(results)


def test_a_link_names_the_same_bug_after_another_is_found(night):
    def links():
        results, _ = read_results([night / "out"])
        return {card.finding.verdict.kind: (card.number, card.anchor) for card in cards(results)}

    both = links()
    shutil.rmtree(night / "out/two_bugs-overrun-1")
    assert (both["mismatch"][0], links()) == (2, {"mismatch": (1, both["mismatch"][1])})
    assert both["overrun"][1] != both["mismatch"][1]


def test_a_link_lasts_when_a_shrink_gives_its_bug_another_key(night):
    (shared, _), finding = cards(read_results([night / "out"])[0]), Finding.load(night / "out/two_bugs-overrun-1")
    finding.verdict = Verdict((replace(finding.verdict.bug, key="another"),))
    finding.save(night / "out")
    results, _ = read_results([night / "out"])
    section = html.render(results).partition(f'<section id="{cards(results)[0].anchor}"')[2].partition("</section>")[0]
    assert cards(results)[0].anchor != shared.anchor and f'id="{shared.anchor}"' in section


def test_a_folder_that_is_no_campaign_is_bad_input(quick):
    for command in (("report", "."), ("merge", ".", "--out", "all")):
        done = quick(*command)
        assert done.exit_code == 2 and "not a campaign's folder" in done.stderr


@pytest.mark.needs("actionlint")
def test_the_workflows_pass_actionlint():
    workflows = list(ROOT.glob("examples/github/*.yml"))
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (len(workflows), done.returncode) == (2, 0), done.stdout


def test_the_replay_workflow_passes_until_there_is_an_entry(night):
    script = re.search(r"name: Replay\n +run: \|\n(.*?)\n +- ", (ROOT / "examples/github/replay.yml").read_text(), re.S)

    def status():
        return subprocess.run(["bash", "-ec", f"pytest() {{ return 7; }}\n{script[1]}"], cwd=night).returncode

    assert status() == 0
    (night / "corpus").mkdir()
    assert status() == 0
    (night / "corpus/entry.json").touch()
    assert status() == 7


def leaves(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for name, child in children:
        yield (*path, name)
        yield from leaves(child, (*path, name))


@pytest.mark.parametrize("name", ["runs/1/record", "two_bugs-overrun-1/finding.json"])
def test_a_damaged_field_is_never_a_fault_of_ours(night, name):
    file, dice = night / "out" / name, random.Random(0)
    text = file.read_text()
    for *parents, last in leaves(json.loads(text)):
        stored = json.loads(text)
        holder = reduce(getitem, parents, stored)
        holder[last] = type(holder[last])() if dice.random() < 0.5 else dice.choice([-7, 10**9, "x", None])
        file.write_text(json.dumps(stored))
        with contextlib.suppress(BadInput):
            results, _ = read_results([night / "out"])
            assert "--seed" in summarise(results) and junit.render(results) and markdown.render(results)
            assert "drawable" not in parents or html.render(results)
