"""The newest git, set up as git 3.0 is to be out of the box. The machine's own git stays as the older version."""

from tests.support.tools import conda_tool

COMING_DEFAULTS = """
[safe]
bareRepository = explicit
[init]
defaultBranch = main
defaultRefFormat = reftable
defaultObjectFormat = sha256
"""


def use_new_git(*machines):
    for machine in machines:
        machine.install(conda_tool("git=2.56.0") / "git")
        with (machine.root / ".gitconfig").open("a") as config:
            config.write(COMING_DEFAULTS)
