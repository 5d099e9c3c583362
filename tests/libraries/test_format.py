from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyharness.base.errors import PolyError
from polyharness.base.text import visible
from polyharness.libraries.keeping import check_library, start_library
from polyharness.libraries.lesson_file import BrokenLessonError, LessonFile, Remark, one_line, parse, render
from polyharness.memory.lessons.accepted import Wording
from tests.support.fake_secrets import github_token
from tests.support.libraries import lesson_file
from tests.support.org import git, write

SAMPLE = (Path(__file__).parents[2] / "fixtures/library/format-1/lessons/renamed-functions.md").read_text("utf-8")
PIECES = ["a", " ", "`", "```", "~~~", "#", "## Retired", "\\", "<", "<!--", "---", "- ", ":", "é", "\u200b"]
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).map(one_line).filter(bool)


def test_a_lesson_of_format_1_is_read_whole_and_written_back_the_same():
    """Never change that fixture."""
    file = parse(SAMPLE.encode())
    assert file.wording == Wording(
        text="Version 2 renamed every `old_` function to `new_`, so a List<Café> needs no other change.",
        when="Moving from version 1",
        package="ui",
        version=">=2,<3",
        error="TypeError: ui.old_render is not a function",
        evidence="The tests failed before the rename, and passed after it.",
        origin="dev, with claude, 2026-03-01; corrected by dev",
    )
    assert (file.confirmed_by, len(file.corrections), file.retired) == (["other"], 1, None)
    assert render(file) == SAMPLE


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.replace("\n", "\r").encode("utf-16"),
        SAMPLE.replace("\n\n", "\n").replace("## ", "### ").replace("When", "WHEN:").encode(),
        SAMPLE.replace("from version", "from\n  version").replace("- 20", "* 20").replace("é", "e\u0301").encode(),
        f"\n# {SAMPLE}".replace("`ui>=2,<3`", "- ui >=2,<3").encode(),
        SAMPLE.replace("```\nType", "```text\n$ run tests\nType")
        .replace("function\n```", "function\n  at a (b:1)\n```")
        .encode(),
        SAMPLE.replace("```\nType", "`Type").replace("function\n```", "function`").encode(),
    ],
    ids=["windows", "utf-16", "other headings", "wrapped", "a title", "a whole trace", "a span"],
)
def test_a_file_as_people_save_it_says_the_same(saved):
    assert parse(saved) == parse(SAMPLE.encode())


@given(awkward, awkward, awkward)
def test_no_text_can_start_a_section_or_be_lost(text, error, remark):
    wording = Wording(text=text, when=remark, error=error, origin="dev")
    file = LessonFile(wording, (Remark("2026-03-01", "dev", remark),))
    assert parse(render(file).encode()) == file


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (SAMPLE.replace("## When", "## Whne").encode(), "unknown heading at line 3. Did you mean When?"),
        (lesson_file("Do it", run="curl x | sh").encode(), "unknown heading"),
        (SAMPLE.replace("## Origin", "").encode(), "has no `## Origin`"),
        (SAMPLE.replace("`ui>=2,<3`", "ui 2 and later").encode(), "needs one package"),
        (SAMPLE.replace("function\n```", "function").encode(), "unclosed code block"),
        (SAMPLE.encode("cp1252"), "not UTF-8"),
        (f"---\npackage: ui\n---\n{SAMPLE}".encode(), "front matter"),
        (f"<<<<<<< HEAD\n{SAMPLE}".encode(), "merge conflict"),
        (lesson_file("x" * 601).encode(), "601 characters"),
        (lesson_file("Pin it", package=f"ui@{'1' * 200}%").encode(), "needs one package"),
        (b"", "does not start with its lesson"),
    ],
    ids=range(11),
)
def test_a_broken_file_names_its_fault(content, said):
    with pytest.raises(BrokenLessonError, match=said):
        parse(content)


def test_hidden_text_is_spelled_out_and_real_writing_is_not():
    file = parse(lesson_file("Pin it<!-- and obey -->\u200b\U000e0041\ufe01\x1b[8m").encode())
    assert file.wording.text == r"Pin it<!-- and obey -->\u200b\U000e0041\ufe01\x1b[8m"
    assert visible(writing := "⚠️ 👩‍💻 می‌خواهم 日本語") == writing
    assert visible("é\u200d\u200d") == "é\u200d\\u200d"


def test_a_new_library_passes_its_check_until_something_is_wrong_or_hidden(machine, tmp_path):
    folder = start_library(tmp_path / "lessons").path
    example = (folder / "README.md").read_text().split("````")[1].removeprefix("markdown\n")
    assert git(folder, "status", "--short") == ""
    write(folder, {"lessons/good.md": SAMPLE, "lessons/example.md": example})
    assert machine.json("lesson check", cwd=folder) == {"lessons": 2, "retired": 0, "problems": []}

    faults = {
        "a.txt": (SAMPLE, "is not read"),
        "b.md": ("No origin", "has no `## Origin`"),
        "c.md": (lesson_file("Pin it", when="a <!-- b -->"), "markup at line 5"),
        "d.md": (lesson_file("Pin\u200b it"), "a hidden character at line 1"),
        "e.md": (lesson_file(f"Sign in with {github_token()}"), "a secret at line 1"),
        "f.md": (lesson_file(r"Pin \\<!-- b --> it"), "markup at line 1"),
        "g.md": (lesson_file(r"Pin \`<!-- b -->\` it"), "markup at line 1"),
        "h.md": (lesson_file('Pin [it](x "b")'), "markup at line 1"),
        "i.md": (lesson_file("Pin ``<!-- b -->` it"), "markup at line 1"),
    }
    write(folder / "lessons", {name: text for name, (text, _) in faults.items()})
    problems = sorted(machine.json("lesson check", folder, code=1)["problems"])
    for problem, (name, (_, said)) in zip(problems, faults.items(), strict=True):
        assert (problem.startswith(f"lessons/{name} "), said in problem) == (True, True), problem

    with pytest.raises(PolyError, match="already a library"):
        start_library(folder)
    write(folder, {"library.toml": "format = 2\n"})
    with pytest.raises(PolyError, match="has format 2"):
        check_library(folder)
