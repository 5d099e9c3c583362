"""The handoff commands, as installed."""

from pathlib import Path

import pytest

from polyharness.handoff.publish import shared_repos
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git, write
from tests.support.repo_state import repo_state
from tests.support.scripted_agent import ScriptedAgent, eventually, rule

pytestmark = pytest.mark.slow

LOOK_ONLY = ("--no-launch", "--no-setup")


def test_from_init_to_forget(machine, new_machine, org, tmp_path):
    store = tmp_path / "team/sessions.git"
    session = machine.json("new", "button", "--repo", org.add("ui"), *LOOK_ONLY)
    checkout = Path(session["repos"][0]["path"])
    assert "poly init --store" in machine.poly("share", cwd=checkout, code=1).stderr
    assert "unpushed commits and uncommitted files" in machine.poly("init", "--store", store).stdout
    write(checkout, {"token.txt": github_token(), "\x1b[2J.mcp.json": "{}", "design.md": "[bold]Round\n"})
    machine.poly("file", "add", "design.md", cwd=checkout)
    machine.poly("note", "--kind", "decision", "\x1b]0;title\x07[red]Blue", cwd=checkout)

    shared = machine.json("share", cwd=checkout)
    assert (shared["link"], shared["withheld"][0]["path"]) == (f"{store}#{session['id']}", "token.txt")

    bob = new_machine("bob")
    shown = bob.poly("resume", shared["link"], *LOOK_ONLY).stdout
    assert "ui/token.txt" in shown
    assert "\\x1b]0;title\\x07[red]Blue" in shown
    assert bob.poly("file", "get", "design.md", "-o", "-", "-s", "button").stdout == "[bold]Round\n"

    assert "--yes" in machine.poly("forget", "button", code=2).stderr
    assert "What may remain" in machine.poly("forget", "button", "--yes").stdout
    assert "forgotten" in bob.poly("sync").stdout


def test_someone_elses_code_runs_only_once_it_is_trusted(alice, bob, tmp_path):
    alice.write({"package.json": "{}", ".claude/settings.json": "{}"})
    link = alice.share().link
    bob.machine.configure(repos={"ui": {"setup": f"touch {tmp_path}/installed"}})

    asked = bob.machine.poly("resume", link, "--no-launch", code=2).stderr
    assert all(word in asked for word in ("alice", "ui.git", "ui/package.json", "ui/.claude/settings.json", "--trust"))
    assert not (tmp_path / "installed").exists()

    assert bob.machine.json("resume", link, *LOOK_ONLY, "--trust")["concerns"] is None
    bob.machine.poly("resume", link, "--no-launch")
    (tmp_path / "installed").unlink()
    bob.machine.poly("resume", link, "--no-launch")
    assert not (tmp_path / "installed").exists()

    alice.write({"setup.py": ""})
    alice.share()
    assert "ui/setup.py" in bob.machine.poly("resume", link, "--no-launch", code=2).stderr


def test_an_agents_turn_reaches_the_store_unasked_and_primes_the_next_agent(alice, bob, store):
    ScriptedAgent(alice.machine, rule({"write": "button.py", "text": "blue\n"}, "It is blue now."))
    alice.machine.poly("run", "--each", "Make it blue", "--approve", "all", "-s", "work")
    alice.machine.poly("stop", "-s", "work")
    link = f"{store}#{alice.local.id}"
    eventually(lambda: alice.do(shared_repos, alice.local))

    other = ScriptedAgent(bob.machine, rule("Nothing to do."), name="other")
    resumed = bob.machine.json("resume", link, "--agent", "other", "--trust", "--no-setup")
    assert Path(resumed["repos"][0]["path"], "button.py").read_text() == "blue\n"
    bob.machine.poly("run", "--repo", "ui", "What is left?", "-s", "work")
    [prompt] = other.prompts("ui")
    assert "It is blue now." in prompt.context


def test_a_store_that_depends_on_the_current_folder_is_refused(machine):
    machine.configure(store="payment", stores={"payments": {"url": "s3://payments"}})
    assert "'payment' is not a URL" in machine.json("sync", code=1)["error"]["message"]


def test_files_that_set_up_leaves_are_not_work_that_diverges(alice, bob, org):
    alice.start(org.add("api", {"yarn.lock": "1\n"}), org.add("web"), name="two")
    alice.write({"a.py": "1\n"}, "api")
    link = alice.share().link
    bob.machine.configure(repos={"*": {"setup": "touch made.txt; echo 2 > yarn.lock"}})
    bob.machine.poly("resume", link, "--no-launch", "--trust")
    bob.machine.poly("share", "-s", "two")

    for repo in ("api", "web"):
        alice.write({"a.py": "2\n"}, repo)
    alice.share()

    assert alice.resume().diverged == bob.resume(link).diverged == []
    assert [bob.read("a.py", repo) for repo in ("api", "web")] == ["2\n", "2\n"]


def test_all_that_an_agent_would_obey_in_a_strangers_repo_is_a_concern(alice, bob, org):
    alice.start(org.add("hooked", {".claude/settings.json": "{}"}), name="hooked")
    alice.write({".venv/bin/node": "#!/bin/sh\n"}, "hooked")
    git(alice.path("hooked"), "add", "--force", ".venv")
    bob.machine.configure(repos={"hooked": {"pass_env": ["STRIPE_KEY"]}})
    found = bob.resume(alice.share().link).concerns
    assert found.secrets == ["STRIPE_KEY to hooked"]
    assert found.agent_settings == ["hooked/.venv/bin/node", "hooked/.claude/settings.json"]


def test_a_session_that_is_only_in_the_store_can_be_read_and_built_on(alice, bob, store):
    alice.write({"button.py": "blue\n"})
    alice.note("Blue tests better")
    alice.share()
    bob.machine.configure(store=store)

    assert bob.machine.json("show", "work")["intent"] == "Change the button"
    assert "Blue tests better" in bob.machine.poly("log", "-s", "work").stdout
    assert bob.machine.poly("diff", "-s", "work").stdout == alice.machine.poly("diff", "-s", "work").stdout != ""

    built = bob.machine.json("new", "--ref", "work", "it broke in production", *LOOK_ONLY)
    assert (built["intent"], built["repos"]) == ("it broke in production", [])
    assert "Blue tests better" in bob.machine.json("brief", "-s", built["id"])["brief"]
    assert [one["id"] for one in bob.machine.json("show", built["id"])["references"]] == [alice.local.id]
    bob.machine.poly("share", "-s", built["id"])
    alice.sync()
    assert [one["id"] for one in alice.machine.json("show", "work")["referenced_by"]] == [built["id"]]


def test_closing_after_a_share_loses_nothing(alice, bob):
    commit(alice.path(), {"button.py": "blue\n"})
    alice.write({"new.py": "1\n", "key.py": github_token()})
    link = alice.share().link
    assert "exists nowhere else" in alice.machine.poly("close", "-s", "work", code=1).stderr

    (alice.path() / "key.py").unlink()
    state = repo_state(alice.path())
    alice.share()
    alice.machine.poly("close", "-s", "work")

    assert alice.local.workspace is None
    for person in (alice, bob):
        person.resume(link)
        assert repo_state(person.path()) == state
