import shlex
import shutil
import socket
from unittest import mock

import pytest

from polyharness.machine.doctor import diagnose
from polyharness.repos.sources import Source, save_sources
from tests.support.adapters import program, strict_command

pytestmark = pytest.mark.slow


def findings(home):
    return {(finding.area, finding.name): finding for finding in diagnose(home).checks}


def test_a_fresh_machine_has_no_problem_and_is_told_how_to_get_an_agent(machine):
    report = machine.json("doctor")
    assert report["ok"]
    fixes = {check["name"]: check["fix"] for check in report["checks"] if check["area"] == "agents"}
    assert "npm install --global @agentclientprotocol/codex-acp" in fixes["codex"]


def test_broken_config_is_one_problem_and_the_rest_is_still_checked(machine):
    machine.configure(defualt_agent="claude")
    shown = machine.poly("doctor", code=1).stdout
    assert "Did you mean default_agent?" in shown
    assert "GB free" in shown
    assert shown.splitlines()[-1].startswith("1 problem")


def test_an_agent_without_its_adapter_is_a_problem_only_if_config_chooses_it(machine):
    program(machine, "claude")
    assert findings(machine.home)["agents", "claude"].state == "warning"
    machine.configure(default_agent="claude", repos={"ui": {"agent": "codx"}})
    found = findings(machine.home)
    assert (found["agents", "claude"].state, found["agents", "codx"].state) == ("problem", "problem")
    assert "claude-agent-acp" in found["agents", "claude"].detail
    program(machine, "node", "echo v22.0.0")
    program(machine, "claude-agent-acp", "echo 'It broke' >&2")
    assert "It broke" in findings(machine.home)["agents", "claude"].detail
    program(machine, "claude-agent-acp", f"exec {shlex.join(strict_command())}")
    assert findings(machine.home)["agents", "claude"].state == "ok"


def test_damaged_data_is_named_with_its_fix(home, tmp_path):
    save_sources(home, [Source(str(tmp_path / "moved away"))])
    (home.sessions / "0123456789abcdef").mkdir(parents=True)
    fixes = " ".join(finding.fix or "" for finding in diagnose(home).checks if finding.area == "data")
    assert f"poly index --remove '{tmp_path}/moved away'" in fixes
    assert "poly forget 0123456789abcdef" in fixes


@pytest.fixture
def dead_host():
    """A port of our own on which nothing answers."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_each_lack_comes_with_its_fix(machine, dead_host):
    machine.configure(
        store=f"http://{dead_host}/sessions.git",
        forges={dead_host: {"kind": "gitea", "url": f"http://{dead_host}", "token_env": "MY_TOKEN"}},
    )
    (machine.root / ".gitconfig").unlink()
    program(machine, "go", "exit 1")
    with mock.patch.object(shutil, "disk_usage", return_value=mock.Mock(free=1e6)):
        found = findings(machine.home)
    expected = {
        ("git", "identity"): ("warning", "user.email"),
        ("stores", "default"): ("problem", "git ls-remote"),
        ("forges", dead_host): ("problem", "MY_TOKEN"),
        ("toolchains", "go"): ("warning", "go version"),
        ("disk", "data"): ("problem", "poly close"),
    }
    for key, (state, fix) in expected.items():
        assert found[key].state == state, key
        assert fix in found[key].fix, key


def test_an_old_git_is_a_problem(machine):
    program(machine, "git", 'echo "git version 2.30.1"')
    checks = machine.json("doctor", code=1)["checks"]
    assert [check["detail"] for check in checks if check["state"] == "problem"] == ["2.30.1 is too old."]
