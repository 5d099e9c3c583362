from pathlib import Path

import pytest

from polyharness.handoff.checkpoint import latest_checkpoint
from polyharness.operations.agents import run_prompt, stop_agents
from polyharness.supervisor.protocol import Notice
from tests.supervisor.people import Person
from tests.support.org import git
from tests.support.scripted_agent import ScriptedAgent, eventually, rule

pytestmark = pytest.mark.slow


def test_each_turn_leaves_a_checkpoint_which_is_published_unasked_paced_and_on_exit(machine, org, local, new_machine):
    ScriptedAgent(machine, *(rule({"write": "AGENTS.md", "text": word}, when=word) for word in ("first", "second")))
    store = org.add_empty("store")
    machine.configure(store=store, auto_share_seconds=3600)

    def published():
        return git(store, "for-each-ref", f"refs/poly/sessions/{local.id}")

    def checkpoint():
        return latest_checkpoint(local, local.state()).snapshots["api"]

    run_prompt(local, "first", repos=["api"])
    first_checkpoint, first_publication = checkpoint(), eventually(published)
    run_prompt(local, "second", repos=["api"])
    assert checkpoint() != first_checkpoint
    assert published() == first_publication

    stop_agents(local)

    coworker = new_machine("coworker")
    coworker.configure(store=store)
    resumed = coworker.json("resume", local.id, "--no-launch", "--no-setup")
    assert Path(resumed["path"], "api/AGENTS.md").read_text() == "second"

    theirs = ScriptedAgent(coworker)
    assert "--trust" in coworker.json("run", "-s", local.id, "Go on", code=1)["turns"][0]["cause"]
    assert theirs.prompts() == []


def test_a_store_that_cannot_be_reached_is_told_and_fails_no_turn(machine, local, tmp_path):
    ScriptedAgent(machine, rule({"wait_for": "go"}))
    (tmp_path / "file").touch()
    machine.configure(store=f"{tmp_path}/file/store.git")

    class Reader(Person):
        def show(self, update):
            if isinstance(update, Notice) and "Publishing failed" in update.text:
                (local.workspace / "go").touch()

    assert run_prompt(local, "Go", audience=Reader()).succeeded
