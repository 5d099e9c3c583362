import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyharness.base import jsonc
from polyharness.base.errors import PolyError
from polyharness.native.settings import SETTINGS, connect_agent

COMMENTED = """\
// My settings, with a } in a comment.
{
\t"theme": "dark // not a comment", /* "mcp": 1 */
\t"mcp": { // mine
\t\t"docs": {"url": "https://docs.example"},
\t},
}
"""
FILES = [
    ("claude", json.dumps({"numStartups": 3, "projects": {"/a": {"mcpServers": {}}}}, indent=2)),
    ("claude", '{"mcpServers":{"docs":{"command":"docs"}}}'),
    ("gemini", '\ufeff{\r\n    "ui": {"theme": "é"}\r\n}\r\n'),
    ("gemini", "{ // nothing yet\n}"),
    ("opencode", COMMENTED),
    ("codex", '# Mine.\nmodel = "big"  # for now\n'),
    ("codex", '[mcp_servers.docs]\ncommand = "docs"\n\n# Trusted.\n[projects."/a"]\ntrust_level = "trusted"\n'),
    ("codex", 'mcp_servers.docs.command = "docs"\nmodel = "big"\n'),
    ("codex", "[features]\r\napps = false"),
    ("codex", '\ufeffmodel = "big"\n\n'),
]


def settings_with(agent, text):
    settings = SETTINGS[agent]()
    settings.path.parent.mkdir(parents=True, exist_ok=True)
    settings.path.write_bytes(text.encode())
    return settings


@pytest.mark.parametrize(("agent", "text"), FILES, ids=range(len(FILES)))
def test_connecting_adds_one_entry_and_undoing_gives_the_file_back(agent, text):
    settings = settings_with(agent, text)
    before = settings.read()

    assert connect_agent(agent).changed
    assert settings.is_connected()
    assert not connect_agent(agent).changed
    after = settings.read()
    del after[settings.servers]["poly"]
    assert after == {settings.servers: {}} | before

    assert connect_agent(agent, undo=True).changed
    assert settings.path.read_bytes().decode() == text
    assert not connect_agent(agent, undo=True).changed


@pytest.mark.parametrize("agent", SETTINGS)
def test_an_agent_with_no_settings_yet_can_be_connected(agent):
    assert not connect_agent(agent, undo=True).path.exists()
    connect_agent(agent)
    assert SETTINGS[agent]().is_connected()


@pytest.mark.parametrize(
    ("agent", "text", "complaint"),
    [
        ("claude", '{\n"a": 1\n"b": 2}', "line 3"),
        ("claude", "[]", "table of settings"),
        ("gemini", '{"mcpServers": null}', "table of settings"),
        ("codex", "model = ", "cannot be read"),
        ("opencode", '{"mcp": {"poly": {"url": "https://poly.example"}}}', "poly did not add"),
    ],
)
@pytest.mark.parametrize("undo", [False, True])
def test_settings_that_cannot_be_edited_are_left_alone(agent, text, complaint, undo):
    settings = settings_with(agent, text)
    with pytest.raises(PolyError, match=complaint):
        connect_agent(agent, undo=undo)
    assert settings.path.read_text() == text


def test_a_linked_file_stays_a_link_and_keeps_its_mode(machine):
    dotfile = machine.root / "dotfile.json"
    dotfile.write_text("{}")
    dotfile.chmod(0o644)
    (machine.root / ".claude.json").symlink_to(dotfile)
    connect_agent("claude")
    assert "poly" in json.loads(dotfile.read_text())["mcpServers"]
    assert dotfile.stat().st_mode & 0o777 == 0o644


def test_connecting_again_updates_the_entry_and_stores_no_values(monkeypatch):
    connect_agent("codex")
    monkeypatch.setenv("FORGE_TOKEN", "not-for-the-file")
    connection = connect_agent("codex")
    assert "FORGE_TOKEN" in connection.path.read_text()
    assert "not-for-the-file" not in connection.path.read_text()


def test_a_layout_that_cannot_take_another_table_is_refused():
    settings = settings_with("codex", 'mcp_servers = { docs = { command = "docs" } }\n')
    with pytest.raises(PolyError, match="cannot be edited safely"):
        connect_agent("codex")
    assert list(settings.read()["mcp_servers"]) == ["docs"]


def test_what_the_agent_saved_after_connecting_survives():
    settings = settings_with("codex", 'model = "big"\n')
    connect_agent("codex")
    approval = '\n[mcp_servers.poly.tools.note]\napproval_mode = "approve"\n'
    later = '\n# Trusted.\n[projects."/a"]\ntrust_level = "trusted"\n'
    settings.path.write_text(settings.path.read_text() + approval + later)
    assert not connect_agent("codex").changed
    connect_agent("codex", undo=True)
    assert settings.path.read_text() == 'model = "big"\n' + later


WORDS = st.text('ab"\\/*{}[],: ', max_size=3)
VALUES = st.recursive(st.none() | st.integers() | WORDS, lambda inner: st.dictionaries(WORDS, inner), max_leaves=4)


@given(st.dictionaries(WORDS, VALUES, min_size=1, max_size=4), st.sampled_from([None, 2]), st.data())
def test_any_member_can_be_removed_and_another_added(document, indent, data):
    key = data.draw(st.sampled_from(sorted(document)))
    text = jsonc.add(jsonc.remove(json.dumps(document, indent=indent), [key]), ["new", "inner"], 1)
    del document[key]
    assert json.loads(text) == document | {"new": {"inner": 1}}
