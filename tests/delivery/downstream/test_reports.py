"""Combining shards, and writing results that hold other people's text."""

import json
import os
from dataclasses import replace

import pytest
from defusedxml.ElementTree import fromstring
from markdown_it import MarkdownIt

from polyharness.base.errors import UsageError
from polyharness.base.jsonable import jsonable
from polyharness.delivery.downstream import result as model
from polyharness.delivery.downstream.junit import as_junit
from polyharness.delivery.downstream.markdown import as_markdown
from polyharness.delivery.downstream.result import Consumer, Downstream, Line, Shard
from polyharness.delivery.downstream.shards import combine, parse_shard, shard_of, share_of

TESTED = model.Tested("acme/lib", "b" * 40, "c" * 40, "t" * 40, None, "c" * 40, False)


def shard(index, verdict="pass", *, count=2, fingerprint="f", **tested):
    consumers = [Consumer(f"acme/app{index}", verdict, "Why.")]
    return Downstream("passed", replace(TESTED, **tested), consumers, shard=Shard(index, count, 2, fingerprint))


def save(folder, *results):
    for number, result in enumerate(results):
        (folder / f"{number}.json").write_text(
            result if isinstance(result, str) else json.dumps(result, default=jsonable)
        )
    return folder


def test_every_consumer_is_in_exactly_one_shard_of_about_the_same_size():
    names = [f"git.example/acme/{number}" for number in range(10)]
    shares = [share_of(names[:: (-1) ** index], index, 4) for index in (1, 2, 3, 4)]
    assert sorted(name for share in shares for name in share) == names
    assert [len(share) for share in shares] == [3, 3, 2, 2]


def test_a_fingerprint_depends_on_the_list_and_on_the_shared_secret():
    first = shard_of(["a", "b"], 1, 2, "c").fingerprint
    assert shard_of(["b", "a"], 2, 2, "c").fingerprint == first != shard_of(["a", "x"], 2, 2, "c").fingerprint
    os.environ["POLY_SHARD_KEY"] = "shared"
    assert shard_of(["a", "b"], 1, 2, "c").fingerprint != first


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "/2", "1/0", "a/b", "", "-1/2"])
def test_a_shard_that_cannot_be_is_refused(text):
    with pytest.raises(UsageError, match="is not a shard"):
        parse_shard(text)


@pytest.mark.parametrize(
    ("others", "state", "gap"),
    [
        ([shard(2)], "passed", None),
        ([shard(2), shard(2)], "passed", None),
        ([shard(2, "upstream_break")], "failed", None),
        ([shard(2, "untested")], "incomplete", None),
        ([], "incomplete", "no result from shard 2 of 2"),
        ([shard(1)], "incomplete", "no result from shard 2 of 2"),
        ([shard(2, commit="d" * 40)], "incomplete", "same change"),
        ([shard(2, base="d" * 40)], "incomplete", "same change"),
        ([shard(2, fingerprint="other")], "incomplete", "list of consumers changed"),
        ([shard(2, count=3)], "incomplete", "how many"),
        ([shard(2), shard(2, "already_broken")], "incomplete", "different results"),
        ([replace(shard(2), consumers=[])], "incomplete", "1 of 2 consumers"),
        ([replace(shard(2), gaps=["Source 1 cannot be listed."])], "incomplete", "Source 1"),
        ([shard(2), '{"error": {}}'], "incomplete", "is not a result"),
        (['{"state": "pas'], "incomplete", "is not a result"),
    ],
)
def test_shards_are_green_only_if_they_are_one_whole_run(tmp_path, others, state, gap):
    found = combine([save(tmp_path, shard(1), *others)], head=None, checked_out={})
    assert found.state == state
    assert gap in found.gaps[0] if gap else not found.gaps


@pytest.mark.parametrize(
    "job", [{"head": "d" * 40, "checked_out": {}}, {"head": None, "checked_out": {"acme/lib": "d"}}]
)
def test_results_that_an_earlier_commit_left_do_not_count(tmp_path, job):
    found = combine([save(tmp_path, shard(1), shard(2))], **job)
    assert (found.state, found.consumers) == ("incomplete", [])


def test_nothing_excuses_a_missing_shard(machine, tmp_path):
    machine.poly("ci", "downstream", "--combine", tmp_path / "none", "--allow-untested", "--junit", "out.xml", code=8)
    assert fromstring((machine.root / "out.xml").read_text()).get("errors") == "1"
    save(tmp_path, shard(1), shard(2, "untested"))
    assert machine.json("ci downstream", "--combine", tmp_path, "--allow-untested")["state"] == "incomplete"
    machine.poly("ci", "downstream", "--combine", tmp_path, code=8)


def test_a_check_in_which_nobody_answered_is_not_excused(machine, tmp_path):
    save(tmp_path, shard(1, "unaffected"), shard(2, "untested"))
    machine.poly("ci", "downstream", "--combine", tmp_path, "--allow-untested", "--junit", "out.xml", code=8)
    assert fromstring((machine.root / "out.xml").read_text()).get("errors") == "1"
    assert model.may_be_excused(shard(2, "untested"))


@pytest.mark.parametrize(
    ("verdicts", "heading"),
    [
        ([], "⚪ No consumer was tested."),
        (["compared", "unaffected"], "⚪ No consumer was tested."),
        (["pass", "compared"], "✅ No new failure in the 1 tested of 2 consumers."),
        (["already_broken"] * 2, "✅ No new failure in 2 consumers, 2 of them already broken."),
    ],
)
def test_the_heading_claims_only_what_tests_have_shown(verdicts, heading):
    result = Downstream("passed", TESTED, [Consumer("acme/app", verdict) for verdict in verdicts])
    assert as_markdown(result).startswith(f"### {heading}\n")


def test_a_run_that_fails_leaves_no_earlier_result_behind(machine):
    files = [machine.root / name for name in ("old.xml", "old.json")]
    for file in files:
        file.write_text("passed")
    machine.poly("ci", "downstream", "--junit", files[0], "--save", files[1], code=2)
    assert not any(file.exists() for file in files)
    machine.poly("ci", "downstream", "--save", machine.root, code=2)


def test_what_a_consumer_prints_stays_text(machine, tmp_path):
    text = "::error::x ##[error] `` <img src=x> @all [a](https://evil.example) www.evil.example"
    text += "\n/merge\n# Fine\x1b\x00 ]]>"
    lines = [Line(text, 1, text, "tests", text)]
    consumer = Consumer(text, "upstream_break", text, text, None, "https://evil.example/x", lines, [text], text, text)
    result = Downstream("failed", replace(TESTED, upstream=text), [replace(consumer, notes=[text])], [text], [text])

    markdown = as_markdown(result, {"git.example"})
    inline = [child for token in MarkdownIt().parse(markdown) for child in token.children or ()]
    assert {one.type for one in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not any(word in one.content for one in inline if one.type == "text" for word in ("@", "evil", "/merge", "#"))
    assert "<img src=x>" in fromstring(as_junit(result)).find(".//failure").text
    log = machine.poly("ci", "downstream", "--combine", save(tmp_path, result), code=1).stdout
    assert not [line for line in log.splitlines() if line.strip().startswith("::") or "##[" in line]


def test_a_comment_on_hundreds_of_breaks_fits_and_links_its_lines():
    lines = [Line(f"src/a b{number}.py", number, "é" * 200, "tests") for number in range(1, 50)]
    url = "https://git.example/acme/app/blob/abc"
    consumers = [Consumer(f"acme/{n}", "upstream_break", "Why.", files_url=url, lines=lines) for n in range(300)]
    markdown = as_markdown(Downstream("failed", TESTED, consumers), {"git.example"})
    assert len(markdown.encode()) < 65_000
    assert "breaks 300 of 300 consumers" in markdown
    assert f"[`src/a b1.py:1`]({url}/src/a%20b1.py#L1)" in markdown
    assert "more, which the job's log lists" in markdown
