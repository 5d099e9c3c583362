"""`poly demo`, installed outside the checkout as a user would have it."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from polyharness.demo.story import BUG, INTENT
from tests.support.demo import CHECKOUT, DECISION, teach_demo_script
from tests.support.machine import POLY
from tests.support.org import git
from tests.support.real_agents import install_agent
from tests.tui.terminal import on_terminal


def source_repo(folder):
    """The checkout's files as they are now, committed in a repo of their own."""
    for name in git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Release"]):
        git(folder, *command)
    return folder


def install(requirement, target):
    """pip builds the wheel. The dependencies are this environment's, so nothing is downloaded."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", target, requirement], check=True)
    # Named in a .pth file, this environment lends its packages but not its own .pth, which leads to the checkout.
    path = [str(target), sysconfig.get_path("purelib")]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", target / "venv"], check=True)
    next(target.glob("venv/lib/*/site-packages")).joinpath("installed.pth").write_text("\n".join(path))
    return [target / "venv/bin/python", target / "bin/poly"]


@pytest.mark.slow
@pytest.mark.contract
def test_the_demo_runs_from_an_installed_copy_with_no_agent_and_leaves_the_users_home_alone(machine, tmp_path):
    poly = install(f"git+{source_repo(tmp_path / 'source').as_uri()}", tmp_path / "installed")
    shutil.rmtree(tmp_path / "source")
    (machine.root / ".gitconfig").unlink()

    done = subprocess.run([*poly, "demo", "--json"], cwd=machine.root, env=machine.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "scripts, not models" in done.stderr
    demo = json.loads(done.stdout)
    said = {(step["person"], step["command"].split()[1]): step["output"] for step in demo["steps"][:-8]}
    *_, verified, _, landed, _ = (step["output"] for step in demo["steps"])
    assert ("Order of deployment: web, then orders" in verified, "Landed 2 repos." in landed) == (True, True)
    assert sum(INTENT in step["command"] for step in demo["steps"]) == 1
    assert re.search(r"^module-one +upstream_break +ui ", said["you", "verify"], re.MULTILINE)
    assert "Everything passes after 1 round." in said["you", "fix"]
    assert DECISION in said["coworker", "run"]
    assert "read_trace (" not in said["coworker", "run"]
    assert (INTENT in said["newcomer", "blame"], DECISION in said["newcomer", "blame"]) == (True, True)
    assert "Builds on  variants" in said["newcomer", "new"]
    remotes = Path(demo["folder"], "acme")
    assert "variant" in git(remotes / "ui.git", "show", "v1.5.0:ui/__init__.py")
    assert "ui>=1.5" in git(remotes / "module-one.git", "show", "main:pyproject.toml")
    (checkout,) = Path(demo["folder"]).glob("newcomer/workspaces/*/ui")
    tests = subprocess.run([sys.executable, "-m", "unittest", "-v"], cwd=checkout, capture_output=True)
    assert (tests.returncode, b"test_a_variant_wins_over_the_flag" in tests.stderr) == (0, True)
    assert not machine.home.data.exists()
    assert machine.processes() == []


def test_the_demo_says_which_agent_is_missing_before_it_builds_anything(machine):
    error = machine.json("demo", "--agent", "codex", code=1)["error"]
    assert "codex-acp" in error["message"] + error["hint"]
    assert list(machine.tmp.iterdir()) == []


@pytest.mark.exhaustive
@pytest.mark.timeout(1800)
def test_a_real_agent_plays_the_demo_on_a_terminal_and_then_the_app_is_offered(machine, model, tmp_path):
    install_agent(machine, "claude", model)
    teach_demo_script(model)

    with on_terminal([POLY, "demo", "--agent", "claude", "--folder", tmp_path / "demo"], machine) as terminal:
        terminal.wait_for("Open that session in the app?", seconds=1500)
        assert b"Landed 4 repos." in terminal.output
        assert model.saw(BUG, INTENT, DECISION, agent="claude")
        terminal.output = b""
        terminal.send("y\n")
        terminal.wait_for("module-two")
        terminal.send("\x11")
        terminal.wait_for("Then try your own repos")
        assert terminal.process.wait() == 0
    assert not machine.home.data.exists()
    assert machine.processes() == []
