"""Where the session screen meets other programs: an editor, a shell, the clipboard, npm, and an older poly."""

import socket
import threading
from contextlib import suppress

import pytest

from polyharness.supervisor.address import SupervisorAddress
from polyharness_tui.screens.session import SessionScreen
from tests.support.machine import POLY
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.tui.conftest import record_turn
from tests.tui.driver import running
from tests.tui.terminal import on_terminal


def program(file, body):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)
    return str(file)


async def test_beside_the_supervisor_of_another_version_the_conversation_shows_with_what_to_do(local):
    def greet_as_the_first_version():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    client.sendall(b"1\n")

    record_turn(local, None, "Add a variant")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind((address := SupervisorAddress.claim(local)).socket)
        listener.listen()
        threading.Thread(target=greet_as_the_first_version, daemon=True).start()
        try:
            async with running(local.home, lambda: SessionScreen(local)) as person:
                await person.sees("Add a variant")
                await person.is_told("`/stop` in the app")
        finally:
            address.release(local)  # It names this very process.


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_editor_the_shell_and_the_clipboard_on_a_real_terminal(machine, local, tmp_path):
    agent = ScriptedAgent(machine, rule("I see it."))
    program(tmp_path / "bin/xclip", r"printf '\211PNG'")
    # It also sends the app what ^c would.
    editor = program(tmp_path / "bin/editor", 'echo Edited >> "$1"; kill -INT $(cat "$0.app")')
    machine.env.update(EDITOR=editor, SHELL="/bin/sh", DISPLAY=":99", PATH=f"{tmp_path}/bin:{machine.env['PATH']}")
    with on_terminal([POLY, "open", "work"], machine) as terminal:
        (tmp_path / "bin/editor.app").write_text(str(terminal.process.pid))

        def send(keys, then):
            terminal.output = b""
            terminal.send(keys)
            terminal.wait_for(then)

        terminal.wait_for("Say what you want")
        send("/edit\r", "web/")
        send("uibutton", "button.py")
        send("\t\r", "\x1b[?1049h")
        assert (local.workspace / "ui/button.py").read_text().endswith("label\nEdited\n")
        send("!\r", "\x1b[?1049l")
        send("pwd > ui/here; exit\n", "To lead")
        assert (local.workspace / "ui/here").read_text() == f"{local.workspace}\n"
        send("\x18", "Edited")
        send("\x16", "#1]")
        send("\r", "see it")
    [prompt] = eventually(agent.prompts)
    assert (prompt.request.partition("[")[0], prompt.images) == ("Edited", ["image/png"])


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_a_missing_adapter_is_offered_and_a_failed_install_keeps_the_prompt(local, tmp_path, monkeypatch):
    program(tmp_path / "bin/claude", "exit 1")
    program(tmp_path / "bin/node", "echo v24.0.0")
    program(tmp_path / "bin/npm", "echo 'npm error no registry here' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    async with running(local.home, lambda: SessionScreen(local)) as person:
        await person.type("Add a variant\n")
        await person.agrees_to("Claude Code needs its adapter")
        await person.is_told("no registry here")
        await person.sees("│ Add a variant")


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_effort_is_picked_and_a_real_turn_is_rewound_by_esc_esc_and_brought_back_by_the_command(machine, local):
    levels = [{"value": one, "name": one.title()} for one in ("low", "high")]
    effort = {"id": "effort", "name": "Effort", "type": "select", "category": "thought_level", "options": levels}
    update = {"sessionUpdate": "config_option_update", "configOptions": [effort | {"currentValue": "low"}]}
    ScriptedAgent(machine, rule({"update": update}, {"write": "ui/new.py", "text": "x\n"}, "Made it."))
    async with running(local.home, lambda: SessionScreen(local)) as person:
        await person.type("Make a file\n")
        await person.sees("✓ done")
        await person.type("/effort\n")
        await person.sees("● Low", "○ High")
        await person.press("down", "enter")
        await person.until(lambda: person.app.screen.feed.records.settings == {"script ": {"effort": "high"}})
        await person.until(lambda: not person.app.screen.feed.status.jobs)

        await person.press("escape", "escape")
        await person.sees("deleted       new.py")
        await person.press("enter")
        await person.agrees_to("Rewind all repos?")
        await person.sees("│ Make a file", "rewound ui")
        assert not (local.workspace / "ui/new.py").exists()
        await person.press("ctrl+c")
        await person.type("/rewind\n")
        await person.sees("brought back  new.py")
        await person.press("enter")
        await person.agrees_to("Undo that rewind?")
        await person.until((local.workspace / "ui/new.py").exists)
        await person.sees("To lead")
