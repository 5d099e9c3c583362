"""From an agent that is on the machine to one that works: its adapter, its Node and its login."""

import pytest

from tests.support.adapters import program, strict_command, without_its_adapter
from tests.support.machine import POLY
from tests.support.real_agents import CATALOGUE
from tests.tui.terminal import on_terminal

pytestmark = pytest.mark.slow

CODEX = CATALOGUE["codex"]


def about(machine, name, *flags, code=0):
    return next(one for one in machine.json("doctor", *flags, code=code)["checks"] if one["name"] == name)


def test_doctor_installs_a_missing_adapter_only_once_the_person_agrees(machine):
    with without_its_adapter(machine, "codex"):
        assert "poly doctor --fix" in about(machine, "codex")["fix"]
        assert f"Install {CODEX.package} {CODEX.tested}" in machine.poly("doctor", "--fix", code=2).stderr
        assert not machine.home.adapters.exists()

        found = about(machine, "codex", "--fix", "--yes")

    assert (found["state"], found["agent"]["version"]) == ("ok", CODEX.tested)
    assert f"(tested: {CODEX.tested})" in found["detail"]
    assert str(machine.home.adapters / "codex") in found["detail"]


def test_a_failed_install_says_why_and_leaves_nothing(machine):
    with without_its_adapter(machine, "codex") as npm:
        (npm.registry / "adapter.tgz").unlink()
        assert "404" in machine.poly("doctor", "--fix", "--yes", code=1).stderr
        assert not (machine.home.adapters / "codex").exists()

        program(machine, "node", "echo v20.1.0")
        assert "needs Node 22.15 or newer" in about(machine, "codex", "--fix", "--yes")["detail"]


def test_new_offers_the_adapter_and_goes_on(machine, org):
    new = ("new", "work", "--repo", org.add("ui", {"a": ""}), "--agent", "codex", "--no-launch", "--no-setup")
    with without_its_adapter(machine, "codex"):
        assert "poly doctor --fix" in machine.poly(*new, code=1).stderr
        with on_terminal([POLY, *new], machine) as terminal:
            terminal.wait_for("[y/N]")
            terminal.send("y\n")
            terminal.wait_for("Next:")
    assert machine.json("run", "-s", "work", "[]")["turns"][0]["status"] == "done"


def test_resume_installs_the_adapter_with_yes(machine, org):
    machine.poly("new", "work", "--repo", org.add("ui", {"a": ""}), "--no-launch", "--no-setup")
    resume = ("resume", "work", "--agent", "codex", "--no-launch", "--no-setup")
    with without_its_adapter(machine, "codex"):
        assert "poly doctor --fix" in machine.poly(*resume, code=1).stderr
        assert f"Installed {CODEX.package}" in machine.poly(*resume, "--yes").stderr


def test_a_program_of_the_same_name_is_not_taken_for_the_agent(machine, org):
    program(machine, "goose", "echo 'goose: a migration tool' >&2; exit 1")
    machine.configure(agents={"mine": {"command": strict_command()}})
    machine.poly("new", "work", "--repo", org.add("ui", {"a": ""}))

    assert about(machine, "goose")["state"] == "absent"
    assert machine.json("run", "-s", "work", "[]")["turns"][0]["agent"] == "mine"


def use(machine, *methods, **settings):
    command = strict_command(login=machine.root / "credentials", methods=methods, **settings)
    machine.configure(default_agent="mine", agents={"mine": {"command": command}})


def test_an_agent_that_asks_at_every_start_is_told_the_chosen_method(machine, org):
    use(machine, {"id": "browser", "name": "Browser"}, {"id": "key", "name": "Key"}, every_start=True)
    machine.poly("new", "work", "--repo", org.add("ui", {"a": ""}))
    assert "poly doctor --login mine" in machine.json("run", "-s", "work", "[]", code=1)["turns"][0]["cause"]
    assert "--method browser|key" in machine.poly("doctor", "--login", "mine", code=2).stderr

    shown = machine.poly("doctor", "--login", "mine", "--method", "browser").stderr

    assert "https://login.example/device" in shown
    assert machine.json("run", "-s", "work", "[]")["turns"][0]["status"] == "done"


def test_a_login_on_the_terminal(machine):
    use(
        machine,
        {"id": "cli", "name": "CLI", "type": "terminal", "args": ["--login"]},
        abilities={"auth": {"status": {}}},
    )
    assert about(machine, "mine", code=1)["agent"]["signed_in"] is False
    assert "needs a terminal" in machine.poly("doctor", "--login", "mine", code=2).stderr

    with on_terminal([POLY, "doctor", "--login", "mine"], machine) as terminal:
        terminal.wait_for("signed in")

    assert about(machine, "mine")["agent"]["signed_in"] is True
