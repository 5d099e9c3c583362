import json
import subprocess

import pytest

from polyharness.base.errors import UsageError
from polyharness.base.text import estimate_tokens
from polyharness.mcp.caller import PAGE_CHARACTERS, paged
from tests.support.machine import POLY
from tests.support.mcp import Tools
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui"), org.add("web", needs=["ui"]))


@pytest.mark.parametrize("role", ["lead", "repo agent", "connected"])
def test_descriptions_schemas_and_instructions_fit_in_2500_tokens(home, local, role):
    tools = Tools(home, None if role == "connected" else local, repo="ui" if role == "repo agent" else None)
    shown = [[tool.name, tool.description, tool.input_schema] for tool in tools.offered().values()]
    assert all(description for _, description, _ in shown)
    assert estimate_tokens(tools.server.instructions + json.dumps(shown, separators=(",", ":"))) < 2500


def test_a_parameter_that_its_name_does_not_explain_has_a_description(home, local):
    offered = Tools(home, local).offered()
    assert "consumers must adapt" in offered["set_plan"].input_schema["properties"]["breaking"]["description"]
    assert "done" in offered["delegate"].input_schema["properties"]["task"]["description"]


def test_an_event_is_signed_by_the_agent_that_called(home, local):
    Tools(home, local, repo="ui", agent="codex")("note", text="Keep the old name", kind="decision")
    [note] = local.state().notes
    assert (note.text, note.note_kind, str(note.author)) == ("Keep the old name", "decision", "codex in ui")


def test_a_failure_says_what_to_do_next(home):
    assert Tools(home)("show_session", fails=True).endswith("Call start_session or add_repo first.")


def test_a_wrong_argument_is_named(home, local):
    assert "kind" in Tools(home, local)("note", text="x", kind="shout", fails=True)
    assert not local.state().notes


@pytest.mark.parametrize("text", ["", "short", "a line\n" * 3000, "x" * (2 * PAGE_CHARACTERS + 1)], ids=len)
def test_pages_hold_the_whole_text(text):
    pages = [paged(text)]
    while f"page={len(pages) + 1}" in pages[-1]:
        pages.append(paged(text, len(pages) + 1))
    assert "".join(page.partition("\n[Page ")[0] for page in pages) == text
    with pytest.raises(UsageError):
        paged(text, len(pages) + 1)


@pytest.mark.slow
def test_a_client_that_gave_up_on_the_newer_protocol_is_served_in_the_older(machine):
    envelope = {
        f"io.modelcontextprotocol/{key}": value
        for key, value in (("protocolVersion", "2026-07-28"), ("clientCapabilities", {}))
    }
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    with subprocess.Popen([POLY, "mcp"], env=machine.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for id, (method, params) in enumerate([("server/discover", {"_meta": envelope}), ("initialize", greeting)]):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode())
            server.stdin.write(b"\n")
        server.stdin.flush()
        answer = json.loads(server.stdout.readline())
    assert (answer["id"], answer["result"]["protocolVersion"]) == (1, "2025-06-18")
