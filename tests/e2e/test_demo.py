"""`poly demo`, installed outside the checkout as a user would have it."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.org import git

CHECKOUT = Path(__file__).parents[2]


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
def test_the_demo_runs_from_an_installed_copy_with_no_agent_and_leaves_the_users_home_alone(machine, tmp_path):
    poly = install(f"git+{source_repo(tmp_path / 'source').as_uri()}", tmp_path / "installed")
    shutil.rmtree(tmp_path / "source")
    (machine.root / ".gitconfig").unlink()

    done = subprocess.run([*poly, "demo", "--json"], cwd=machine.root, env=machine.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "scripts, not models" in done.stderr
    demo = json.loads(done.stdout)
    commands = [step["command"].split()[1] for step in demo["steps"]]
    assert {"index", "affected", "new", "run", "verify", "fix", "share", "resume"} <= set(commands)
    assert "needs_adapting" in demo["steps"][commands.index("verify")]["output"]
    (workspace,) = Path(demo["folder"]).glob("coworker/workspaces/*")
    remotes = Path(demo["folder"], "acme")
    assert "Add variants" in git(remotes / "ui.git", "log", "--format=%s", "v2.0.0")
    assert "ui>=2.0" in git(remotes / "module-one.git", "show", "main:pyproject.toml")
    suite = [sys.executable, "-m", "unittest", "-v"]
    tests = subprocess.run(suite, cwd=workspace / "module-two", env={"PYTHONPATH": "../ui"}, capture_output=True)
    assert (tests.returncode, b"test_deleting_looks_dangerous" in tests.stderr) == (0, True)
    assert not machine.home.data.exists()
    assert machine.processes() == []


def test_the_demo_says_which_agent_is_missing_before_it_builds_anything(machine):
    error = machine.json("demo", "--agent", "codex", code=1)["error"]
    assert "codex-acp" in error["message"] + error["hint"]
    assert list(machine.tmp.iterdir()) == []
