import hashlib
import json

import pytest
from acp import schema

from polyharness.agents.own_tools import OWN_TOOLS
from polyharness.agents.permissions import Policy, detail_of, need_of
from polyharness.agents.permissions import rule_on as rule_on_need
from polyharness.agents.shell import ShellCall
from polyharness.agents.tracing import Tracer
from polyharness.agents.write_scope import WriteScope
from polyharness.mcp.server import TOOLS
from tests.support.real_agents import CATALOGUE


@pytest.fixture
def write_scope(tmp_path):
    checkouts = {name: tmp_path / name for name in ("api", "api-docs")}
    for checkout in checkouts.values():
        checkout.mkdir()
    (tmp_path / "api/shortcut").symlink_to(tmp_path / "api-docs")
    (tmp_path / "api/.codex").symlink_to("agents")
    return WriteScope("api", tmp_path / "api", tmp_path, checkouts, frozenset({"api"}))


def rule_on(request, write_scope, policy, granted, **options):
    return rule_on_need(need_of(request, write_scope), policy, granted, **options)


def call(kind, title="A call", paths=(), agent="claude", **fields):
    update = {"toolCallId": "1", "kind": kind, "title": title, "locations": [{"path": path} for path in paths]}
    return Tracer("0" * 16, CATALOGUE[agent]).merge(schema.ToolCallUpdate.model_validate(update | fields))


@pytest.mark.parametrize("path", ["../api-docs/a.md", "shortcut/a.md", "/etc/hosts", "~/.profile", "src/../../a\0"])
@pytest.mark.parametrize("kind", ["edit", "delete", "move"])
def test_no_policy_or_grant_lets_a_repo_agent_write_outside_its_repo(write_scope, kind, path):
    ruling = rule_on(call(kind, paths=["own.py", path]), write_scope, Policy("all", attended=True), {"edits"})

    assert not ruling.allowed


@pytest.mark.parametrize(
    ("request_", "allowed"),
    [
        (call("edit", paths=["src/new.py"]), True),
        (call("edit", paths=[".git/hooks/pre-commit"]), False),
        (call("edit", paths=[".claude/settings.local.json"]), False),
        (call("edit", paths=[".codex/config.toml"]), False),
        (call("edit", paths=[".env"]), False),
        (call("edit", paths=[".env.example", "secrets.py"]), True),
        (call("delete", paths=["."]), False),
        (call("edit"), False),
        (call("execute", paths=["src/new.py"]), False),
    ],
)
def test_approving_edits_covers_only_source_files(write_scope, request_, allowed):
    assert rule_on(request_, write_scope, Policy("edits"), ()).allowed == allowed
    assert rule_on(request_, write_scope, Policy(), {"edits"}).allowed == allowed
    assert (rule_on(request_, write_scope, Policy("edits", attended=True), ()) is None) == (not allowed)


@pytest.mark.parametrize(
    ("request_", "allowed"),
    [
        *((call("other", name=name), True) for name in ("mcp__poly__delegate", "poly_wait", "poly-note", "poly/link")),
        (call("other", name="mcp_poly_set_plan"), True),
        (call("other", _meta={"toolName": "mcp__poly__note"}), True),
        (call("execute", rawInput={"server": "poly", "tool": "wait"}, _meta={"is_mcp_tool_call": True}), True),
        (call("other", "mcp__poly__note", agent="kimi"), True),
        (call("other", _meta={"gemini-cli": {"mcp": {"server_name": "poly", "tool_name": "note"}}}), True),
        *((call("other", name=f"mcp__{name}"), False) for name in ("poly__verify", "poly__x__note", "poly__buy")),
        *((call("other", name=name), False) for name in ("polynote", "monopoly_note", "poly_market_note", "note")),
        (call("other", "mcp__poly__note"), False),
        (call("other", "mcp__poly__note", name="Task"), False),
        (call("execute", "poly: wait", rawInput={"server": "poly", "tool": "wait", "command": "make"}), False),
        (call("execute", "mcp__poly__note"), False),
        (call("execute", "poly: wait", rawInput={"command": "poly: wait"}), False),
    ],
)
def test_polys_own_tools_need_no_permission_unless_they_run_code(write_scope, request_, allowed):
    assert rule_on(request_, write_scope, Policy(), ()).allowed == allowed


def test_every_tool_of_the_server_is_known_as_polys_own():
    assert sorted(OWN_TOOLS) == sorted(tool.function.__name__ for tool in TOOLS)


def test_a_command_is_shown_as_itself_and_not_as_the_model_describes_it():
    assert call("execute", "List the files", rawInput={"command": "rm -r src"}).title == "rm -r src"


def test_an_edit_is_fenced_in_however_the_agent_describes_it(write_scope):
    arguments = {"path": "../api-docs/a.md"}
    streamed = [{"type": "content", "content": {"type": "text", "text": json.dumps(arguments)}}]
    goose = call("other", agent="goose", rawInput=arguments, _meta={"goose": {"toolCall": {"toolName": "write"}}})
    for request in (goose, call("edit", content=streamed)):
        assert rule_on(request, write_scope, Policy("all"), ()).reason == "api-docs/a.md is outside api"


def test_a_grant_covers_the_same_command_however_it_is_described(write_scope):
    def grant(command, description):
        request = call("execute", "Run", rawInput={"command": command, "description": description})
        return need_of(request, write_scope).offer

    assert grant("make test", "Run the tests") == grant("make test", "Test again")
    assert grant("make test", "") != grant("make test\ndescription: ; make deploy", "")


def test_an_edit_with_no_locations_is_judged_by_its_arguments(write_scope):
    inside, outside = (call("edit", rawInput={"path": path}) for path in ("a.py", "../api-docs/a.md"))
    assert rule_on(inside, write_scope, Policy("edits"), ()).allowed
    assert not rule_on(outside, write_scope, Policy("all"), ()).allowed


@pytest.mark.parametrize(
    ("paths", "allowed"),
    [
        (["../api-docs/guide.md"], True),
        (["../api-docs/.env"], False),
        (["../api-docs/id_rsa"], False),
        (["../api-docs/guide.md", "../elsewhere"], False),
        (["own.py"], False),
        ([], False),
    ],
)
def test_the_sessions_other_repos_can_be_read_unasked(write_scope, paths, allowed):
    assert rule_on(call("read", paths=paths), write_scope, Policy(), ()).allowed == allowed


def test_a_person_who_wants_to_be_asked_about_everything_is_asked_about_reading_another_repo(write_scope):
    reading = call("read", paths=["../api-docs/guide.md"])

    assert rule_on(reading, write_scope, Policy(attended=True), (), asks_to_read=True) is None


def test_a_grant_that_the_released_version_stored_still_covers_its_call(write_scope):
    stored = hashlib.sha256(b"execute\0make docs\0command: make docs").hexdigest()

    assert rule_on(call("execute", rawInput={"command": "make docs"}), write_scope, Policy(), {stored}).allowed
    assert not rule_on(call("execute", rawInput={"command": "make deploy"}), write_scope, Policy(), {stored}).allowed


def test_allowing_everything_needs_a_person_there_and_approves_no_plan(write_scope):
    assert rule_on(call("fetch"), write_scope, Policy(attended=True), {"all"}).allowed
    assert not rule_on(call("fetch"), write_scope, Policy(), {"all"}).allowed
    assert rule_on(call("switch_mode"), write_scope, Policy(attended=True), {"all"}) is None


@pytest.mark.parametrize(
    ("old", "new", "hunk"),
    [
        (
            "6 a",
            "6 b",
            "@@ -3,7 +3,7 @@\n line 3 a\n line 4 a\n line 5 a\n-line 6 a\n+line 6 b\n line 7 a\n line 8 a\n line 9 a",
        ),
        ("line 9 a\n", "", "@@ -6,4 +6,3 @@\n line 6 a\n line 7 a\n line 8 a\n-line 9 a"),
        ("line", "row", "@@\n-line\n+row"),
        (None, "line 1 a\n", "@@ -1,9 +1 @@\n line 1 a\n" + "\n".join(f"-line {n} a" for n in range(2, 10))),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_edit_is_shown_as_whole_lines_with_real_numbers_or_else_with_none(write_scope, old, new, hunk, ending):
    (write_scope.folder / "a.py").write_bytes("".join(f"line {n} a{ending}" for n in range(1, 10)).encode())
    diff = {"type": "diff", "path": "a.py", "oldText": old, "newText": new}
    update = schema.ToolCallUpdate.model_validate({"toolCallId": "1", "kind": "edit", "content": [diff]})

    request = Tracer("0" * 16, CATALOGUE["claude"], write_scope.folder).merge(update)

    assert detail_of(request, write_scope) == f"--- api/a.py\n+++ api/a.py\n{hunk}"


@pytest.mark.parametrize(
    ("agent", "arguments", "expected"),
    [
        ("claude", {}, ShellCall("ls", ".")),
        ("goose", {}, ShellCall("ls", None)),
        ("codex", {"cwd": "/etc"}, ShellCall("ls", "/etc")),
        ("claude", {"dangerouslyDisableSandbox": True}, None),
        ("codex", {"additionalPermissions": {"network": True}}, None),
    ],
)
def test_a_command_is_judged_only_where_its_folder_and_its_reach_are_known(agent, arguments, expected):
    tracer = Tracer("0" * 16, CATALOGUE[agent])
    fields = {"toolCallId": "1", "kind": "execute", "rawInput": {"command": "ls", **arguments}}
    tracer.merge(schema.ToolCallUpdate.model_validate(fields))

    assert tracer.shell_call("1", may_have_moved=True) == expected
