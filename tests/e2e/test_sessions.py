"""A session's everyday commands, through the installed `poly`."""

import json
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.machine import POLY
from tests.support.org import commit, git, write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow

QUIETLY = ("--no-setup", "--no-launch")


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui", {"a.txt": "one\n"}), org.add("web"))


def test_new_list_and_show_agree(machine, org):
    made = machine.json("new", "blue", "--repo", org.add("ui"), "--intent", "Make it blue", *QUIETLY)
    (listed,) = machine.json("list")["sessions"]
    shown = machine.json("status", cwd=made["repos"][0]["path"])
    for field in ("id", "name", "intent", "path", "link"):
        assert made[field] == listed[field] == shown[field]
    for field in ("name", "path", "url", "branch", "base_sha", "head_sha"):
        assert made["repos"][0][field] == listed["repos"][0][field] == shown["repos"][0][field]


def test_the_diff_holds_commits_edits_and_new_files_and_applies_elsewhere(machine, local, org):
    commit(local.workspace / "ui", {"committed.txt": "yes\r\n"})
    write(local.workspace / "ui", {"a.txt": "two\n"})
    write(local.workspace / "web", {"new.txt": "untracked\n"})
    patch = subprocess.check_output([POLY, "diff"], cwd=local.workspace, env=machine.env)
    assert git(local.workspace / "web", "status", "--porcelain") == "?? new.txt"
    subprocess.run(["git", "apply"], input=patch, cwd=org.clones, check=True)
    names = ("ui/committed.txt", "ui/a.txt", "web/new.txt")
    assert [(org.clones / name).read_bytes() for name in names] == [b"yes\r\n", b"two\n", b"untracked\n"]


def test_exec_goes_on_after_a_failure(machine, local):
    results = machine.json("exec", "-s", "work", "--", "cat", "pyproject.toml", code=1)["repos"]
    assert [(result["repo"], result["exit_code"]) for result in results] == [("ui", 1), ("web", 0)]
    printed = machine.poly("exec", "-s", "work", "--repo", "web", "--", "pwd | cat").stdout
    assert printed == machine.poly("path", "web", "-s", "work").stdout == f"{local.workspace / 'web'}\n"


def test_a_session_under_way_can_build_on_another(machine, local, org):
    earlier = open_session(machine, org.url("ui"), name="earlier", intent="Round the corners")
    (reference,) = machine.json("add", "-s", "work", "--ref", "earlier")["references"]
    assert reference["id"] == earlier.id
    assert "Round the corners" in reference["summary"]


def test_escapes_and_markup_in_a_note_stay_text(machine, local):
    text = "[bold]red[/] \x1b]0;title\x07"
    machine.poly("note", text, "--kind", "decision", "-s", "work")
    for command in ("log", "show", "brief"):
        assert r"[bold]red[/] \x1b]0;title\x07" in machine.poly(command, "-s", "work").stdout
    assert machine.json("log", "-s", "work", "-n", "1")["events"][0]["text"] == text


def test_a_person_edits_the_plan(machine, local, tmp_path):
    (tmp_path / "plan.md").write_text(
        "# Plan\r\n* [X] UI: rename\r\n    the keyword\r\n2) Tell: everyone\r\n", "utf-16"
    )
    plan = machine.json("plan", "-s", "work", "--file", tmp_path / "plan.md", "--add", "web: adapt", "--breaking", "ui")
    assert plan == {
        "steps": [
            {"repo": "ui", "text": "rename the keyword", "done": True},
            {"repo": None, "text": "Tell: everyone", "done": False},
            {"repo": "web", "text": "adapt", "done": False},
        ],
        "breaking": ["ui"],
        "features": [],
    }
    printed = machine.poly("plan", "-s", "work").stdout
    assert machine.json("plan", "-s", "work", "--file", "-", stdin=printed) == plan


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["show", "nope"], 1, "no session nope"),
        (["close", "--force"], 2, "not part of a session"),
        (["exec", "--", "true"], 2, "not part of a session"),
        (["path", "uii", "-s", "work"], 1, "no repo uii"),
        (["new", "--repo", "nope"], 1, "nope"),
        (["note", "hi", "--kind", "rumour"], 2, "rumour"),
        (["shwo"], 2, "no command shwo"),
    ],
)
def test_bad_input_names_its_cause_and_a_next_step(machine, local, arguments, code, cause):
    error = machine.json(*arguments, code=code)["error"]
    assert cause in error["message"]
    assert error["hint"]


def test_a_remote_that_wants_a_password_fails_at_once_and_the_one_given_is_not_shown(machine):
    class AlwaysAsks(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), AlwaysAsks) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = machine.poly("new", "--repo", f"http://me:hunter2@127.0.0.1:{server.server_port}/a/ui", *QUIETLY, code=1)
        server.shutdown()
    assert "Cannot reach" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr


def test_ctrl_c_ends_git_and_leaves_no_session(machine, org):
    started = machine.root / "started"
    machine.env["GIT_SSH_COMMAND"] = f"touch {started}; sleep 600; :"
    process = machine.start("new", "--json", "--repo", org.add("ui"), "--repo", "git@git.example:a/slow", *QUIETLY)
    while not started.exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    stdout, _ = process.communicate()
    assert (process.returncode, json.loads(stdout)["error"]["message"]) == (130, "Interrupted.")
    assert list(machine.home.sessions.iterdir()) == list(machine.home.workspaces.iterdir()) == []
    assert machine.processes() == []


def test_a_closed_pipe_is_no_error(machine, local):
    process = machine.start("log", "-s", "work")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)
