"""index, affected, new, run, share and resume, with real Claude Code and then real Codex on a scripted model."""

import json
from pathlib import Path

import pytest

from tests.support.model import Say, Write
from tests.support.org import commit, git, write
from tests.support.real_agents import install_agent
from tests.support.stores import ALL_AGREED

INTENT = "Buttons get a variant instead of a primary flag"
DECISION = "No fallback for the old flag"


def checkouts(session):
    return {repo["name"]: Path(repo["path"]) for repo in session["repos"]}


def state(checkout):
    return [git(checkout, *command.split()) for command in ("rev-parse HEAD", "branch --show-current", "status -s")]


@pytest.mark.slow
@pytest.mark.contract
def test_a_change_is_explained_once_and_finished_elsewhere_by_another_agent(machine, new_machine, org, model):
    org.add("ui", version="1.4.0")
    org.add("forms", needs=["ui>=1,<2"])
    org.add("shop", needs=["forms"])
    org.add("blog", {"package.json": json.dumps({"name": "blog", "dependencies": {"left-pad": "^1"}})})
    older = org.push("shop", {"page.py": "old"}, tag="v1")
    org.push("shop", {"page.py": "new"})
    store = org.remotes.parent / "sessions.git"
    git(store.parent, "init", "--bare", store)
    install_agent(machine, "claude", model)

    machine.poly("index", org.remotes)
    affected = machine.json("affected", "ui@2.0.0")
    assert [(row["repo"], row["manifest"], row["line"], row["verdict"]) for row in affected["direct"]] == [
        ("forms", "pyproject.toml", 4, "excludes")
    ]
    assert affected["waves"] == [["forms"], ["shop"]]

    new = ("--affected", "ui@2.0.0", "--repo", "shop@v1", "--intent", INTENT, "--no-setup", "--no-launch")
    session = machine.json("new", "variants", *new)
    here = checkouts(session)
    assert sorted(here) == ["forms", "shop", "ui"]
    assert git(here["shop"], "rev-parse", "HEAD") == older

    model.when("Leave a mark", Write("mark.txt", "by claude\n"), Say("The mark is in place."))
    run = machine.json("run", "-s", "variants", "--each", "--agent", "claude", "--approve", "edits", "Leave a mark")
    assert {(turn["repo"], turn["status"]) for turn in run["turns"]} == {(name, "done") for name in here}
    assert [(path / "mark.txt").read_text() for path in here.values()] == ["by claude\n"] * 3
    assert model.saw(INTENT, "You work in forms", agent="claude")
    logged = machine.json("log", "-s", "variants", "--repo", "ui")["events"]
    assert {"turn_started", "tool_called", "agent_said", "turn_ended"} <= {event["kind"] for event in logged}

    commit(here["ui"], {"button.py": "variant\n"}, "Add variants")
    write(here["shop"], {"page.py": "edited"})
    machine.poly("note", "-s", "variants", "--kind", "decision", DECISION)
    machine.configure(store=str(store), repos=ALL_AGREED)
    assert machine.json("share", "-s", "variants")["withheld"] == []
    machine.poly("stop", "-s", "variants")
    assert git(org.url("ui"), "for-each-ref", "--format=%(refname)") == "refs/heads/main"

    coworker = new_machine("coworker")
    coworker.configure(store=str(store), repos=ALL_AGREED)
    install_agent(coworker, "codex", model)
    there = checkouts(coworker.json("resume", session["id"], "--agent", "codex", "--trust", "--no-setup"))
    assert {name: state(path) for name, path in there.items()} == {name: state(path) for name, path in here.items()}
    assert all(path.is_relative_to(coworker.home.data) for path in there.values())
    assert (there["shop"] / "page.py").read_text() == "edited"
    assert (there["forms"] / "mark.txt").read_text() == "by claude\n"

    model.reset()
    model.when("Finish the job", Write("done.txt", "by codex\n"), Say("Finished."))
    (turn,) = coworker.json("run", "-s", "variants", "--repo", "ui", "--approve", "edits", "Finish the job")["turns"]
    assert (turn["agent"], turn["status"]) == ("codex", "done")
    assert (there["ui"] / "done.txt").read_text() == "by codex\n"
    assert model.saw(INTENT, DECISION, "The mark is in place.", "button.py", agent="codex")
    coworker.poly("stop", "-s", "variants")
    assert coworker.processes() == machine.processes() == []
