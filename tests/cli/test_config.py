import pytest

from polyharness.base.errors import PolyError
from polyharness.cli import config, terminal
from polyharness.config.team import TeamConfig, save_accepted

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def test_it_names_the_file_before_there_is_one(machine):
    assert f"{machine.home.config_file} (not written yet)" in machine.poly("config").stdout


def test_it_lists_your_settings_and_the_teams_without_their_secrets(machine):
    machine.configure(default_agent="codex", repos={"acme/ui": {"share_to": [], "env": {"NPM_TOKEN": TOKEN}}})
    save_accepted(machine.home, TeamConfig.parse("store", '[repos.ui]\ntest = "make check"', "the config"))
    assert [tuple(one.values()) for one in machine.json("config")["settings"]] == [
        ("default_agent", '"codex"', "own"),
        ('repos."acme/ui".share_to', "[]", "own"),
        ('repos."acme/ui".env.NPM_TOKEN', '"[redacted]"', "own"),
        ("repos.ui.test", '"make check"', "team"),
    ]
    own, team = machine.poly("config").stdout.split("The team's settings")
    assert ("codex" in own, "make check" in team, TOKEN in own) == (True, True, False)


def test_a_broken_file_can_be_edited_and_the_result_is_checked(machine, monkeypatch, capsys):
    assert "needs a terminal" in machine.poly("config", "--edit", code=2).stderr
    monkeypatch.setattr(terminal, "is_interactive", lambda: True)
    monkeypatch.setenv("VISUAL", "echo 'max_agent = 2' >")
    with pytest.raises(PolyError, match="unknown setting, max_agent"):
        config.config(edit=True)
    monkeypatch.setenv("VISUAL", "echo 'max_agents = 2' >")
    config.config(edit=True)
    assert "max_agents" in capsys.readouterr().out
