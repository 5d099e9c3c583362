"""The newest git, set up as git 3.0 is to be out of the box. The machine's own git stays as the older version."""

import os

from tests.support.tools import conda_tool

# As variables, since the demo reads nobody's git config.
COMING_DEFAULTS = {
    "GIT_DEFAULT_HASH": "sha256",
    "GIT_DEFAULT_REF_FORMAT": "reftable",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.bareRepository",
    "GIT_CONFIG_VALUE_0": "explicit",
}


def use_new_git(machine):
    machine.install(conda_tool("git=2.56.0") / "git")
    machine.env |= COMING_DEFAULTS
    if os.environ["HOME"] == machine.env["HOME"]:  # The test's own machine, which code in process runs on.
        os.environ.update(COMING_DEFAULTS)
