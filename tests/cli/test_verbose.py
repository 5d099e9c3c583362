import re
import subprocess
import sys

import pytest

from polyharness.base import activity
from polyharness.cli.main import run
from polyharness.cli.verbose import logging_to_stderr
from polyharness.runner.running import Runner
from tests.support.fake_secrets import github_token, noise
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session


@pytest.mark.parametrize("arguments", [["-v", "new"], ["new", "--verbose"], ["-v", "new", "-v"]])
def test_git_commands_are_logged_once_with_their_times(arguments, org, capsys):
    assert run([*arguments, "work", "--repo", org.add("ui"), "--no-setup", "--json"]) == 0
    printed = capsys.readouterr()
    (number,) = re.findall(r"^\[ *\d+\.\d{3}\] (#\d+) git clone .*--bare ", printed.err, re.MULTILINE)
    assert re.search(rf"{number} exit 0 after \d+\.\d{{3}} s", printed.err)
    assert printed.out.startswith('{"id"')
    assert not activity.is_logged()


def test_requests_are_logged_without_their_token(machine, forge, capsys, monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", machine.env["FORGE_TOKEN"])
    forge.add("ui")
    run(["index", f"github:{forge.host}/acme", "-v"])
    log = capsys.readouterr().err
    assert re.search(r"(#\d+) GET http://\S+/repos\S*\n.*\1 HTTP 200 after", log)
    assert machine.env["FORGE_TOKEN"] not in log


def test_no_secret_in_a_command_is_logged(home, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("DEPLOY_PASSWORD", "it's a\nplain phrase")
    home.data.mkdir()
    home.config_file.write_text("[broken")
    words = ["it's a\nplain phrase", "x" * 540, github_token(), "https://me:pw@git.example/ui", f"--token={noise(9)}"]
    with logging_to_stderr():
        Runner(tmp_path, tmp_path / "log").status(["false", *words[:3]])
        Runner(tmp_path, tmp_path / "log").status(["true", *words[2:]])
    log = capsys.readouterr().err
    assert re.search(r"run false .*\n.*exit 1 after(.*\n)+.* run true .* https://git.example/ui ", log)
    assert not any(secret in log for secret in ("plain phrase", "ghp_", "me:pw", noise(9)))


@pytest.mark.slow
def test_an_agents_start_is_logged(machine, org):
    open_session(machine, org.add("ui"))
    ScriptedAgent(machine, rule("Done."))
    log = machine.poly("run", "-s", "work", "--each", "Go", "-v").stderr
    assert "supervisor.log" in log
    assert re.search(r"agent script \(ui\): \w+, after \d+\.\d{3} s", log)


def test_nothing_of_the_log_is_loaded_without_the_flag():
    script = "import sys; from polyharness.cli.main import run; run(['list']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"logging", "polyharness.cli.verbose", "polyharness.redaction", "polyharness.cli.help"} & set(loaded)
