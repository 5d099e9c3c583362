import shutil
from pathlib import Path

import pytest

from polyharness.agents.records import take_notices
from polyharness.handoff.checkpoint import latest_checkpoint
from polyharness.linking.api import set_up
from polyharness.session.lookup import local_session
from polyharness.supervisor.prompting import agent_status, run_prompt, stop_agents
from polyharness.supervisor.protocol import Notice
from tests.supervisor.people import Person
from tests.support.org import git
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.support.sessions import open_session
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow


def test_each_turn_leaves_a_checkpoint_which_is_published_unasked_paced_and_on_exit(machine, org, local, new_machine):
    ScriptedAgent(machine, *(rule({"write": "AGENTS.md", "text": word}, when=word) for word in ("first", "second")))
    store = org.add_empty("store")
    machine.configure(store=store, auto_share_seconds=3600, repos=ALL_AGREED)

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

    assert agent_status(local_session(coworker.home, local.id)).agents == []

    coworker.install(shutil.which("true"), "claude")
    assert "--trust" in coworker.poly("native", "-s", local.id, "--", "--any", code=2).stderr
    theirs = ScriptedAgent(coworker)
    assert "--trust" in coworker.json("run", "-s", local.id, "Go on", code=2)["error"]["hint"]
    assert theirs.prompts() == []


def test_a_store_that_cannot_be_reached_is_told_and_fails_no_turn(machine, local, tmp_path):
    ScriptedAgent(machine, rule({"wait_for": "go"}))
    (tmp_path / "file").touch()
    machine.configure(store=f"{tmp_path}/file/store.git", repos=ALL_AGREED)

    class Reader(Person):
        def show(self, update):
            if isinstance(update, Notice) and "Publishing failed" in update.text:
                (local.workspace / "go").touch()

    assert run_prompt(local, "Go", audience=Reader()).succeeded


def test_what_nobody_was_there_to_hear_outlasts_the_supervisor(machine, local, tmp_path):
    ScriptedAgent(machine, rule({"wait_for": "go"}))
    run_prompt(local, "Go", detach=True)
    (tmp_path / "file").touch()
    machine.configure(store=f"{tmp_path}/file/store.git", repos=ALL_AGREED)
    stop_agents(local)

    assert "Publishing failed" in machine.poly("attach", "-s", "work").stderr
    assert take_notices(local) == []


def test_a_consumer_is_linked_again_after_its_upstreams_turn(machine, org):
    local = open_session(machine, org.add("lib"), org.add("app", needs=["lib"]))
    (local.workspace / "lib/number").write_text("1")
    link = {"link": "cp ../lib/number linked", "link_proof": "cmp ../lib/number linked"}
    machine.configure(repos={"lib": {"setup": "true"}, "app": {"setup": "true", **link}})
    ScriptedAgent(machine, rule({"write": "number", "text": "2"}))
    assert set_up(local).succeeded
    assert (local.workspace / "app/linked").read_text() == "1"

    run_prompt(local, "Go", repos=["lib"])

    assert (local.workspace / "app/linked").read_text() == "2"
