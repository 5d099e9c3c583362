"""Whatever is wrong, a script gets one JSON document that names the cause and the next step, and the right code."""

import json
import shlex

import pytest

from polyharness.cli.main import run
from polyharness.cli.outline import outline
from tests.support.sessions import open_session

FAILED, USAGE = 1, 2


@pytest.fixture
def failure(capfd):
    def fail(line):
        code = run([*shlex.split(line), "--json"])
        error = json.loads(capfd.readouterr().out)["error"]
        assert error["hint"], line
        return code, error["message"]

    return fail


def test_every_command_that_needs_only_a_session_names_one_that_is_unknown(failure):
    for command in outline().subcommands:
        takes_session = any("--session" in option.flags for option in command.options)
        if takes_session and all(str(one).startswith("[") for one in command.arguments):
            name = command.words[0]
            if name not in ("open", "mcp", "blame", "search"):  # These have no JSON, or fail earlier for other reasons.
                code, message = failure(f"{name} -s nope")
                assert (code, "no session nope" in message) == (FAILED, True), (name, message)


def test_mistakes_within_a_session_change_nothing(machine, org, failure, monkeypatch):
    local = open_session(machine, org.add("ui"))
    monkeypatch.chdir(local.workspace)
    before = local.state()
    for line, (code, cause) in {
        "close '' --force": (USAGE, "name is empty"),
        "close work -s other": (USAGE, "Two sessions"),
        "remove nope": (FAILED, "no repo nope"),
        "run Go --agent nope": (FAILED, "no agent nope"),
        "run Go --budget lots": (USAGE, "not a budget"),
        "plan --done 9": (USAGE, "no step 9"),
        "plan --file nope.md": (FAILED, "no file or folder nope.md"),
        "note --kind idea Text": (USAGE, "'idea' is not one of"),
        f"new other --repo {org.url('ui')}@nope": (FAILED, "no revision nope"),
        f"new other --repo {org.add_empty('bare')}": (FAILED, "no commits"),
    }.items():
        actual, message = failure(line)
        assert (actual, cause in message) == (code, True), (line, message)
    assert local.state() == before
    assert [path.name for path in machine.home.sessions.iterdir()] == [local.id]
    assert list(machine.home.workspaces.iterdir()) == [local.workspace]
