"""`poly rollout` as people type it: killed, handed over and given bad input."""

import subprocess
import sys

import pytest

from polyharness.cli import terminal
from polyharness.cli.main import run
from polyharness.session.listing import session_ids
from tests.support import killed
from tests.support.org import git
from tests.support.rollouts import SETTINGS, Fleet

SCRIPT = "echo once >> log"
COMMAND = ("rollout", "--script", SCRIPT, "--all", "--canaries=1", "--no-test", "--yes")
exhaustive = pytest.mark.exhaustive


def pushed_logs(org, names):
    return [git(org.url(name), "log", "--branches=poly", "--not", "main", "--format=", "--numstat") for name in names]


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "repo_added b",
        *(pytest.param(step, marks=exhaustive) for step in ("repo_added a", "rollout_paused", "canaries_approved")),
        *(pytest.param(step, marks=exhaustive) for step in ("push_started a", "pushed b", "pull_request_set a")),
    ],
)
def test_the_same_command_carries_on_after_a_kill_and_repeats_nothing(machine, org, step):
    Fleet(machine, org, a="render", b="render")
    assert subprocess.run([sys.executable, killed.__file__, step, *COMMAND], capture_output=True).returncode == -9

    table = machine.json(*COMMAND)

    assert (table["counts"], session_ids(machine.home)) == ({"open": 2}, [table["id"]])
    assert pushed_logs(org, "ab") == ["1\t0\tlog"] * 2
    assert sorted(path.name for path in machine.home.workspaces.glob("[!.]*/*")) == ["a", "b"]


@pytest.mark.slow
def test_a_coworker_finishes_it_and_runs_only_a_script_and_repos_that_they_chose(
    machine, new_machine, org, tmp_path, monkeypatch, capsys
):
    fleet = Fleet(machine, org, a="render", b="render", c="render")
    id = fleet.start(None, script=SCRIPT, repos=["a", "b", "c"], canaries=1, test=False).id
    machine.poly("share", "-s", id, "--file", tmp_path / "rollout.poly")
    coworker = new_machine("coworker")
    coworker.configure(repos={"*": SETTINGS})
    coworker.poly("index", org.url("a"), org.url("b"))
    coworker.poly("resume", tmp_path / "rollout.poly", "--trust", "--no-setup", "--no-launch")
    assert "Rollout: 3 repos: 1 ready, 2 queued." in coworker.poly("show", id).stdout

    assert f"--script '{SCRIPT}'" in coworker.poly("rollout", "-s", id, "--approve-canaries", code=2).stderr
    shown = coworker.poly("rollout", "-s", id, "--script", SCRIPT, code=8).stdout

    assert "1 repo is not indexed on this machine: c." in shown
    assert pushed_logs(org, "abc") == ["1\t0\tlog", "1\t0\tlog", ""]

    for name, value in coworker.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(terminal, "is_interactive", lambda: True)
    for answer, code, pushed in (("n", 8, ""), ("y", 0, "1\t0\tlog")):
        monkeypatch.setattr(terminal, "ask", lambda _, answer=answer: answer)
        assert run(["rollout", "-s", id]) == code
        assert f"are not indexed on this machine:\n  {org.url('c')}\n" in capsys.readouterr().err
        assert pushed_logs(org, "c") == [pushed]


def test_bad_input_is_explained_and_leaves_no_session(machine, org, capsys, monkeypatch):
    Fleet(machine, org, a="render", b={"go.mod": "module go.example/b\nrequire go.example/log v1.0.0\n"})
    monkeypatch.chdir(machine.root)
    (machine.root / "list.json").write_text('{"repos": 3}')
    cases = {
        (): "There is nothing to roll out.",
        ("ui",): "needs one exact version of ui",
        ("ui@^2",): "needs one exact version of ui",
        ("uii@2.0.0",): "Did you mean ui?",
        ("ui@2.0.0", "--max-disk=lots"): "'lots' is not a size.",
        ("ui@2.0.0", "--budget=-1"): "is not a budget.",
        ("ui@2.0.0", "--agent=nobody"): "nobody",
        ("ui@2.0.0", "--canary=z"): "There is no repo z.",
        ("ui@2.0.0", "--prompt=Go"): "--prompt cannot be combined with a package",
        ("ui@2.0.0", "-s", "other"): "not with -s",
        ("ui@2.0.0", "--intent= "): "--intent is blank.",
        ("go.example/log@v2.0.0",): "is a module of its own",
        ("go.example/log/v2@v2.0.0",): "--consumes go.example/log.",
        ("-s", "other", "--status", "--approve-canaries"): "--status can be combined only",
        ("--script=true",): "needs a list of repos",
        ("--script= ", "--all"): "--script is blank.",
        ("--script=true", "--from=list.json"): "list.json lists no repos.",
    }
    for arguments, complaint in cases.items():
        assert run(["rollout", *arguments]) in (1, 2)
        assert complaint in capsys.readouterr().err

    assert run(["rollout", "ui@1.0.0"]) == 0
    assert capsys.readouterr().out == "No repo is behind ui 1.0.0. 1 repo needs no change.\n"
    assert session_ids(machine.home) == []
