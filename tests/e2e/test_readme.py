"""The README's commands, read from the file and run on the demo's organisation."""

import re
import shlex
import subprocess
import tomllib

import pytest

from tests.support.demo import CHECKOUT, add_demo_repos, break_the_button
from tests.support.org import git

README = (CHECKOUT / "README.md").read_text()
COMMANDS = [line for block in re.findall(r"^```sh\n(.*?)^```", README, re.M | re.S) for line in block.splitlines()]
INSTALLING = ("make ", "pipx ")


def run(line, machine, folder):
    """As typed, and with a yes to its question. Returns what it printed, and the folder that it leaves the shell in."""
    typed = re.sub(r"\s+# .*", "", line)
    for command in (typed, f"{typed} --yes"):
        done = subprocess.run(
            f"{command} && pwd", shell=True, cwd=folder, env=machine.env, input="", capture_output=True, text=True
        )
        if "This needs an answer" not in done.stderr:
            break
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    *printed, folder = done.stdout.splitlines()
    return "\n".join(printed), folder


@pytest.mark.slow
def test_the_readmes_commands_take_a_change_from_index_to_land(machine, org):
    machine.warm_the_shell()
    add_demo_repos(org)
    (machine.root / "src").symlink_to(org.clones)
    org.add_empty("sessions")
    git(machine.root, "config", "--global", f"url.{org.remotes}/.insteadOf", "git@git.example:acme/")
    machine.env |= {"PIP_NO_INDEX": "1", "GIT_SSH_COMMAND": "false"}
    machine.configure(repos={"*": {"release": 'git tag "v$POLY_VERSION" && git push origin "v$POLY_VERSION"'}})

    said, folder = {}, machine.root
    for line in (line for line in COMMANDS if line.strip() and not line.startswith(INSTALLING)):
        said[name := line.split()[1]], folder = run(line, machine, folder)
        if name == "new":
            break_the_button(*machine.home.workspaces.glob("[!.]*"))

    assert re.search(r"Needs a bump\s+module-one +>=1.2,<2 +pyproject.toml:6", said["affected"])
    assert "poly resume git@git.example:acme/" in said["share"]
    assert "variant" in git(org.url("ui"), "show", "v2.0.0:ui/__init__.py")
    assert "ui>=2.0.0,<3" in git(org.url("module-one"), "show", "main:pyproject.toml")
    assert "Replace the primary flag" in said["search"]


def test_the_readmes_make_targets_and_extras_exist():
    """tests/e2e/test_demo.py runs an installed copy."""
    installing = [shlex.split(line, comments=True) for line in COMMANDS if line.startswith(INSTALLING)]
    assert ["make", "demo"] in installing
    for program, *arguments in installing:
        if program == "make":
            subprocess.run(["make", "--dry-run", *arguments], cwd=CHECKOUT, check=True, capture_output=True)
        else:
            extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            path, _, wanted = arguments[-1].rstrip("]").partition("[")
            assert (path, set(filter(None, wanted.split(","))) - set(extras)) == (".", set())
