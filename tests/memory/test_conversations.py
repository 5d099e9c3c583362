from collections import Counter

import pytest

from polyharness.agents.transcripts.registry import READERS, find_transcripts
from polyharness.base.errors import UsageError
from polyharness.brief.compose import build_brief
from polyharness.handoff.publish import publish_if_due
from polyharness.lifecycle.continuing import continue_conversation
from polyharness.memory.importing import import_sources
from polyharness.memory.search import search
from polyharness.reports.reading import read_trace
from tests.support.fake_secrets import github_token
from tests.support.memory import claude_history, found, share_a_store
from tests.support.model import Run, Say, Write
from tests.support.real_agents import install_agent, run_headless


def import_history(home, agent="claude"):
    return import_sources(home, agents=[agent]).imported[0]


@pytest.mark.slow
@pytest.mark.parametrize("agent", READERS)
def test_what_a_real_agent_wrote_is_found_and_can_be_continued(machine, home, model, org, agent):
    install_agent(machine, agent, model)
    org.add("ui")
    repo, token = org.clones / "ui", github_token()
    steps = Write(str(repo / "tooltip.txt"), "hi\n"), Run("echo QUASAR_$((40+2))"), Say(f"It flickers. Key: {token}")
    model.when("hover", *steps)
    run_headless(machine, agent, "Investigate the hover glitch", repo)

    first = import_history(home, agent)
    assert (first.added, first.skipped, import_history(home, agent).unchanged) == (1, [], 1)
    [hit] = search(home, "hover glitch").results
    assert (hit.kind, hit.repos, hit.agents) == ("conversation", ["ui"], [agent])
    assert found(home, "flickers") == found(home, "QUASAR_42") == [hit.id]
    assert not any(token.encode() in path.read_bytes() for path in home.data.rglob("*") if path.is_file())

    next(find_transcripts(agent, Counter())).path.unlink()
    local = continue_conversation(home, hit.id)
    assert "It flickers." in build_brief(local)
    assert "QUASAR_42" in read_trace(local).text


def test_a_longer_conversation_updates_its_import_and_a_cut_off_record_is_counted(machine, home, tmp_path):
    claude_history(machine, tmp_path, [("Why is the queue slow?", "Its index is missing.")])
    import_history(home)
    path = claude_history(machine, tmp_path, [("Why is the queue slow?", "Its index is missing."), ("And?", "Vacuum.")])
    with path.open("a") as file:
        file.write('{"type": "hologram"}\n{"type": "us')
    report = import_history(home)
    assert (report.added, report.updated) == (0, 1)
    assert [(one.count, one.names) for one in report.skipped] == [(1, ["first.jsonl"])] * 2
    [hit] = search(home, "vacuum").results
    assert (hit.title, hit.updated.date().isoformat()) == ("Why is the queue slow?", "2026-03-01")


def test_a_conversation_of_a_poly_session_is_not_imported_again(machine, home):
    claude_history(machine, home.workspaces / "work-abc123/api", [("Go", "Done.")])
    assert [one.reason for one in import_history(home).skipped] == ["already part of a poly session"]


def test_a_continued_conversation_stays_private_and_needs_a_repo_when_its_folder_is_gone(machine, home, org):
    share_a_store(machine)
    claude_history(machine, machine.root / "gone", [("Why is the queue slow?", "Its index is missing.")])
    import_history(home)
    [id] = found(home, "queue")
    with pytest.raises(UsageError, match="no longer a git checkout"):
        continue_conversation(home, id)
    local = continue_conversation(home, id, [org.add("api")])
    assert publish_if_due(local, final=True) is None
    assert [turn.ended.answer for turn in local.state().turns.values()] == ["Its index is missing."]
