import os
import random
import signal
import subprocess
import sys
from unittest import mock

import pytest

from polyharness.base.errors import PolyError
from polyharness.brief.compose import build_brief
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.restore_points import keep_before_turns, read_point
from polyharness.lifecycle.membership import add_repo, remove_repos
from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.resume import resume
from polyharness.lifecycle.rewind.api import rewind
from polyharness.lifecycle.rewind.moments import cut_short
from polyharness.lifecycle.rewind.preview import plan_rewind
from polyharness.lifecycle.share import share
from polyharness.lifecycle.update import update_session
from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.events.work import PlanSet, Step
from polyharness.session.local import new_id
from polyharness.session.lookup import local_session
from polyharness.session.rewinds import undone_turns
from polyharness.supervisor.prompting import run_prompt
from polyharness.workspace.snapshot import restore
from tests.support import killed
from tests.support.org import commit, git, write
from tests.support.repo_state import repo_state
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.support.sessions import open_session
from tests.workspace.test_snapshot import FILES, scramble

SEEDS = int(os.environ.get("POLY_TEST_SEEDS", "24"))


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui", FILES), org.add("web", FILES))


@pytest.fixture
def ui(local):
    return local.workspace / "ui"


def turn(local, prompt="Change it", *, seen_beginning=True):
    """As a supervisor logs one. Whatever the test does next is its work."""
    local.record(TurnStarted(turn=(id := new_id()), repo=None, agent="script", prompt=prompt))
    if seen_beginning:
        keep_before_turns(local, [id])
    local.record(TurnEnded(turn=id, repo=None, agent="script", status="done", answer=f"Did: {prompt}"))
    return id


def go_back(local, to=None, **options):
    return rewind(local, plan_rewind(local, to, **options))


def states(local):
    return {name: repo_state(path) for name, path in local.checkouts(local.state()).items()}


def rewind_until(step, local, to):
    def die(*_, **__):
        raise OSError("The power went")

    with mock.patch.object(restore, step, die), pytest.raises(PolyError, match="power went"):
        go_back(local, to)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.exhaustive] * (n != 1)) for n in range(SEEDS)])
def test_any_state_comes_back_exactly_and_so_does_the_one_that_it_replaced(local, seed):
    dice, before = random.Random(seed), {}
    for _ in range(3):
        for checkout in local.checkouts(local.state()).values():
            write(checkout, {"ignored-cache": "built"})
            scramble(checkout, dice, 9)
        before[turn(local)] = states(local)
    scramble(local.workspace / "ui", dice, 9)
    latest, target = states(local), dice.choice(list(before))

    if seed % 2:
        rewind_until(dice.choice(["_set_head", "_set_index", "write_files", "write_operation"]), local, target)
    assert go_back(local, target).differences == []
    assert states(local) == before[target]
    assert go_back(local).differences == []
    assert states(local) == latest


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.exhaustive
def test_whatever_is_ignored_when_no_file_that_was_there_before_is_deleted_and_undo_is_exact(machine, org, seed):
    dice, local = random.Random(seed), open_session(machine, org.add("ui", FILES))
    ui, names = local.workspace / "ui", [".env", "out/app.js", "dir/cache", "notes", "a.txt", "ignored-x"]

    def work():
        write(ui, {name: f"{dice.random()}" for name in dice.sample(names, 4)})
        write(ui, {".gitignore": "\n".join(dice.sample([".env", "out/", "cache", "notes", "*.txt", "ignored*"], 3))})
        git(ui, "add", *dice.choice([["--all"], ["--all", "--force"], ["--update"]]))
        if dice.random() < 0.5:
            git(ui, "commit", "--quiet", "--allow-empty", "--message", "Work")

    work()
    work()
    first, then = turn(local), repo_state(ui)
    seen = git(ui, "ls-files", "--cached", "--others", "--exclude-standard").split()
    work()
    latest = repo_state(ui)

    if seed % 2:
        rewind_until(dice.choice(["_set_head", "write_files", "write_operation"]), local, first)
    go_back(local, first)
    back = repo_state(ui)
    assert (back["index"], back["history"]) == (then["index"], then["history"])
    for name, content in then["files"].items():
        assert back["files"][name] == (content if name in seen else latest["files"][name]), name
    go_back(local)
    assert repo_state(ui) == latest


@pytest.mark.slow
@pytest.mark.parametrize("step", ["rewind_started", "rewound"])
@pytest.mark.exhaustive
def test_a_killed_rewind_is_named_and_can_be_undone(machine, local, ui, step):
    turn(local)
    commit(ui, {"new": "work"})
    latest, command = states(local), [sys.executable, killed.__file__, step, "rewind", "last", "--yes"]
    assert subprocess.run(command, cwd=ui, env=machine.env, capture_output=True).returncode == -signal.SIGKILL
    assert ((ui / "new").exists(), "interrupted" in cut_short(local, local.state())) == (step != "rewound", True)
    go_back(local)
    assert (states(local), cut_short(local, local.state())) == (latest, None)


def test_the_preview_says_what_goes_and_what_a_person_edited_before_the_turn_stays(local, ui):
    turn(local, "First")
    take_checkpoint(local)
    write(ui, {"b.py": "mine\n"})
    second = turn(local, "Second")
    commit(ui, {"a.txt": "one\n", "new": "x\n", "dir/c.txt": None}, "The agent's")
    local.record(PlanSet(steps=[Step(text="Do it", done=True)]))
    latest = states(local)

    plan = plan_rewind(local, "last")
    changed, same = plan.preview.repos
    assert [(one.path, one.fate, one.added, one.removed) for one in changed.files] == [
        ("a.txt", "restored", 2, 0),
        ("dir/c.txt", "brought back", 1, 0),
        ("new", "deleted", 0, 1),
    ]
    assert [one[8:] for one in changed.commits_undone] == ["The agent's"]
    assert (same.state, plan.preview.notes, states(local)) == ("unchanged", ["The plan is cleared."], latest)

    rewind(local, plan)
    assert git(ui, "status", "--short") == "M b.py"
    assert (undone_turns(local.state()), local.state().plan.steps) == ({second}, [])
    assert "Did: First" in (brief := build_brief(local))
    assert "Did: Second" not in brief
    assert "has rewound: their work is gone, though notes may still mention it\n- Second" in brief
    go_back(local)
    assert (undone_turns(local.state()), len(local.state().plan.steps), states(local)) == (set(), 1, latest)


@pytest.mark.parametrize("is_killed", [pytest.param(False, marks=pytest.mark.exhaustive), True])
def test_no_file_is_lost_when_the_turn_changed_what_is_ignored(local, ui, is_killed):
    write(ui, {"ignored.env": "the person's key", "draft": "first"})
    turn(local)
    write(ui, {"draft": "second", "built/out": "made"})
    commit(ui, {".gitignore": "draft\nbuilt\n"})
    latest = states(local)

    if is_killed:
        rewind_until("_set_head", local, "last")
        assert "interrupted" in cut_short(local, local.state())
    go_back(local, "last")
    assert [(ui / name).read_text() for name in ("ignored.env", "draft", "built/out")] == [
        "the person's key",
        "first",
        "made",
    ]
    assert (git(ui, "ls-files", "ignored.env"), cut_short(local, local.state())) == ("", None)
    go_back(local)
    assert states(local) == latest


def test_nothing_is_rewound_if_a_repo_cannot_be_or_has_changed_since_the_preview(local, ui):
    turn(local)
    write(ui, {"a.txt": "the agent's"})
    plan = plan_rewind(local, "last")
    write(ui, {"late": "saved just now"})
    latest = states(local)
    with pytest.raises(PolyError, match="changed since that preview"):
        rewind(local, plan)
    (local.workspace / "web/.git/index.lock").touch()
    with pytest.raises(PolyError, match="web: Another git process is running"):
        go_back(local, "last")
    assert states(local) == latest


def test_repos_that_joined_left_or_were_updated_since(local, ui, org):
    base = git(ui, "rev-parse", "HEAD")
    turn(local)
    commit(ui, {"mine": "x"})
    org.push("ui", {"theirs": "y"})
    update_session(local, ["ui"])
    remove_repos(local, ["web"])
    write(add_repo(local, org.add("docs")).path, {"new": "z"})
    latest, new_base = states(local), local.state().repos["ui"].base_sha

    result = go_back(local, "last")
    assert "removed since then, and are not restored: web" in result.notes[0]
    assert git(ui, "rev-parse", "HEAD") == local.state().repos["ui"].base_sha == base != new_base
    assert (list(local.state().repos), git(local.workspace / "docs", "status", "--short")) == (["ui", "docs"], "")
    go_back(local)
    assert (states(local), local.state().repos["ui"].base_sha) == (latest, new_base)


def test_a_landed_repo_stays_and_a_pushed_one_is_rewound_only_here(local, org):
    turn(local)
    heads = {name: commit(local.workspace / name, {"new": name}) for name in ("ui", "web")}
    for name, head in heads.items():
        git(local.workspace / name, "push", "--quiet", "origin", "HEAD:refs/heads/work")
        local.record(PullRequestSet(repo=name, branch="work", base="main", head_sha=head, tree=head, commits=[head]))
    local.record(CiSeen(repo="ui", state="merged", head_sha=heads["ui"], merge_sha=heads["ui"]))

    landed, pushed = go_back(local, "last").repos
    assert (landed.state, (local.workspace / "ui/new").exists()) == ("left", True)
    assert "stays on the branch work" in pushed.notes[0]
    assert not (local.workspace / "web/new").exists()
    assert git(org.url("web"), "rev-parse", "work") == heads["web"]


def test_your_own_clone_is_rewound_only_when_you_ask(home, org):
    org.add("ui", FILES)
    write(clone := org.clones / "ui", {"private-notes": "mine"})
    local = new_session(home, in_place=clone).session
    earlier = repo_state(clone)
    first = turn(local)
    commit(clone, {"a.txt": "the agent's"})
    latest = repo_state(clone)
    assert (go_back(local, first).repos[0].state, repo_state(clone)) == ("left", latest)
    go_back(local, first, own_clones=True)
    assert repo_state(clone) == earlier
    go_back(local)
    assert repo_state(clone) == latest


def test_a_turn_that_has_only_checkpoints_goes_back_to_the_one_before_it(local, ui):
    pristine, first = states(local), turn(local, seen_beginning=False)
    write(ui, {"a.txt": "first"})
    take_checkpoint(local)
    between, second = states(local), turn(local, seen_beginning=False)
    write(ui, {"a.txt": "second"})
    assert "last checkpoint before it" in go_back(local, second).notes[0]
    assert states(local) == between
    go_back(local, first)
    assert states(local) == pristine


def test_a_coworker_gets_the_rewound_state_exactly(local, ui, new_machine, tmp_path):
    write(ui, {"a.txt": "kept"})
    theirs, only = new_machine("coworker").home, turn(local)
    commit(ui, {"new": "undone later"})
    share(local, file=(file := tmp_path / "work.poly"))
    resume(theirs, str(file))
    go_back(local, "last")
    share(local, file=file)
    resume(theirs, str(file))
    copy = local_session(theirs, local.id)
    assert (states(copy), undone_turns(copy.state())) == (states(local), {only})
    with pytest.raises(PolyError, match="ran on the machine of"):
        plan_rewind(copy, only)


@pytest.mark.slow
def test_a_queued_turn_starts_from_the_checkpoint_before_it_and_loses_nothing(machine, local, ui):
    ScriptedAgent(machine, rule({"write": "made", "text": "x"}, "Done."))
    machine.configure(max_agents=1)
    write(local.workspace / "web", {"mine": "before the prompt"})
    first, second = run_prompt(local, "Go", each=True).turns

    go_back(local, second.turn)

    assert [(local.workspace / one.repo / "made").exists() for one in (first, second)] == [True, False]
    assert (local.workspace / "web/mine").exists()


def test_repos_that_were_just_checkpointed_are_not_read_again(local, ui):
    last = take_checkpoint(local).snapshots
    for name in last:
        write(local.workspace / name, {"new": "x"})

    keep_before_turns(local, [id := new_id()], as_checkpointed={"web"})

    assert [name for name, digest in read_point(local, id).snapshots.items() if digest == last[name]] == ["web"]


@pytest.mark.slow
def test_the_command_waits_for_agents_asks_first_and_the_agent_is_told(machine, local, ui, tmp_path):
    working = rule(
        {"write": "a.txt", "text": "edited\n"}, {"wait_for": str(tmp_path / "go")}, "Edited.", when="Edit it"
    )
    agent, here = ScriptedAgent(machine, working, rule("Fine.")), {"cwd": ui}
    machine.poly("run", "--repo", "ui", "--detach", "Edit it", **here)
    eventually(lambda: (ui / "a.txt").read_text() == "edited\n")
    assert "still working" in machine.poly("rewind", "last", "--yes", code=1, **here).stderr
    (tmp_path / "go").touch()
    machine.poly("attach", **here)

    assert "-edited" in machine.poly("rewind", "last", "--diff").stdout
    assert "restored  a.txt  +3 -1" in machine.poly("rewind", "last", code=2, **here).stdout
    assert "your only open session" in machine.poly("rewind", "last", "--yes", code=2).stderr
    assert machine.json("rewind", "last", "--yes", **here)["repos"][0]["state"] == "changes"
    assert [one["undone"] for one in machine.json("rewind")["moments"]] == [True, False]
    machine.poly("run", "--repo", "ui", "Go on")
    assert 'The work of your turns "Edit it" was undone' in agent.prompts()[-1].context
    assert (ui / "a.txt").read_text() == FILES["a.txt"]
