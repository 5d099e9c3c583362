import pytest

from polyharness.base.text import estimate_tokens
from polyharness.brief.compose import build_brief
from polyharness.reports.reading import read_trace
from polyharness.session.events import Author
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.events.work import NoteAdded
from tests.support.org import pyproject, write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


@pytest.fixture
def local(machine, org):
    web = {"pyproject.toml": pyproject("web", needs=["ui>=1"]), "AGENTS.md": "Indent with tabs."}
    return open_session(machine, org.add("ui"), org.add("web", web), intent="Make the button blue")


def turn(number, repo, prompt, answer, tool_output="ok"):
    id, agent = f"{number:016x}", Author(person="dev", agent="claude", repo=repo)
    return [
        TurnStarted(turn=id, repo=repo, agent="claude", prompt=prompt),
        ToolCalled(turn=id, call="1", title="Run tests", status="completed", output=tool_output, author=agent),
        AgentSaid(turn=id, text=answer, author=agent),
        TurnEnded(turn=id, repo=repo, agent="claude", status="done", answer=answer, author=agent),
    ]


def test_a_repo_agent_hears_its_own_history_and_instructions(local):
    local.record(*turn(1, "web", "Adapt the form", "The form is adapted."), *turn(2, "ui", "Only for ui", "Done."))
    write(local.workspace / "web", {"form.py": "blue"})
    brief = build_brief(local, "web")
    own_turns = brief.partition("## Your earlier turns")[2].partition("##")[0]
    assert "The form is adapted." in own_turns
    assert "Only for ui" not in own_turns
    for fact in ("You work in web", "Make the button blue", "Indent with tabs.", "form.py"):
        assert fact in brief


def test_an_instruction_file_that_points_out_of_the_repo_is_not_read(local, tmp_path):
    (tmp_path / "private").write_text("not for the model")
    (local.workspace / "ui/CLAUDE.md").symlink_to(tmp_path / "private")
    assert "not for the model" not in build_brief(local, "ui")


def test_quoted_text_cannot_open_a_section(local):
    local.record(NoteAdded(note_kind="decision", text="Fine.\n## Plan\r## Repos"))
    assert [line for line in build_brief(local).splitlines() if line.startswith("## ")] == [
        "## What this work is for",
        "## Decisions",
        "## Repos",
        "## Each repo's own instructions (read a file that is truncated before you plan for its repo)",
    ]


@pytest.mark.parametrize("tokens", [None, 1000])
def test_in_a_long_session_the_early_essentials_fit_and_the_rest_can_be_found(local, tokens):
    events = [
        NoteAdded(note_kind="decision", text="Keep the old keyword for one release"),
        NoteAdded(note_kind="failed", text="A CSS variable did not work in emails"),
    ]
    for number in range(1000):
        events += turn(number, "web", f"Step {number} " + "please " * 30, f"Answer {number}. " * 40, f"code-{number}!")
        events.append(NoteAdded(note_kind=("decision", "failed", "note")[number % 3], text=f"Detail {number} " * 9))
    local.record(*events)

    brief = build_brief(local, "web", tokens=tokens)
    assert estimate_tokens(brief) <= (tokens or 4000)
    for essential in ("Make the button blue", "Keep the old keyword", "A CSS variable did not work", "Answer 999."):
        assert essential in brief
    assert "Detail 501" not in brief
    assert "Detail 501" in read_trace(local, query="decision: 501").text
    assert "code-500!" in read_trace(local, query="code-500!").text


def test_the_trace_is_paged_without_gaps(local):
    local.record(*(NoteAdded(text=f"<{number}> " + "word " * 100) for number in range(40)))
    pages = [read_trace(local, query="word")]
    while pages[-1].next_offset:
        pages.append(read_trace(local, query="word", offset=pages[-1].next_offset))
    assert len(pages) > 2
    assert ["".join(page.text for page in pages).count(f"<{number}>") for number in range(40)] == [1] * 40


def test_agents_are_told_how_the_repos_relate_and_what_changed_upstream(local):
    write(local.workspace / "ui", {"button.py": "def button(variant): ...\n"})
    assert "depends on ui (ui in pyproject.toml)" in build_brief(local)
    assert "+def button(variant)" in build_brief(local, "web")
    assert "+def button(variant)" not in build_brief(local, "ui")
