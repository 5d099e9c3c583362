"""Pinned programs that tests need, fetched once into a cache outside the checkout.

A tool that cannot be had skips its tests, or fails them when CI=true. Under `make test-latest` every pin gives way to
the newest release, except those that are `held` because people still use that older version.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

# Package clients need the user's own settings to find their registry. Nothing under test ever gets these.
FETCHING_ENVIRONMENT = dict(os.environ)
# Not in the home folder: under root, servers run as `nobody`, who must be able to reach them.
CACHE = Path(os.environ.get("POLY_TEST_TOOLS") or f"/var/tmp/polyharness-test-tools-{os.getuid()}")
CACHE.mkdir(parents=True, exist_ok=True, mode=0o755)
SCANNER_RULES = {"KF_RULE_CACHE_DIR": str(CACHE / "scanner-rules")}  # Compiling them takes 5 s on each new machine.
LATEST = os.environ.get("POLY_TEST_LATEST") == "1"


def unavailable(reason):
    if FETCHING_ENVIRONMENT.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def system_program(name):
    """A program of the machine's own, such as npm or cargo. Never use this for a coding agent."""
    return Path(shutil.which(name, path=FETCHING_ENVIRONMENT.get("PATH")) or unavailable(f"{name} is not installed"))


def wanted(pins, held=False):
    if held or not LATEST:
        return pins
    return tuple(re.sub(r"(?<=\w)(@|==?)\d.*", "", pin) for pin in pins)


def node_tools():
    """The bin folder of a Node, with its npm, that is new enough for every adapter and package manager."""
    return conda_tool("nodejs=26.10.0")


def npm_tool(*pins, held=False):
    """The node_modules folder that holds `pins`, such as "pnpm@10.0.0". No install script runs."""
    pins, node = wanted(pins, held), node_tools()
    install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", *pins, "--prefix"]
    return cached(pins, lambda prefix: [[node / "node", node / "npm", *install, prefix]]) / "node_modules"


def conda_tool(*pins, held=False):
    """The bin folder of an environment that holds `pins` from conda-forge, such as "gitea=1.25.5"."""
    pins = wanted(pins, held)
    create = ["create", "--yes", "--quiet", "--channel", "conda-forge", *pins, "--prefix"]
    return cached(pins, lambda prefix: [[system_program("micromamba"), *create, prefix]]) / "bin"


def python_tool(*pins, held=False):
    """The bin folder of a virtual environment that holds `pins`, such as "poetry==2.2.1"."""
    pins = wanted(pins, held)

    def steps(prefix):
        return [[sys.executable, "-m", "venv", prefix], [prefix / "bin/python", "-m", "pip", "install", "-U", *pins]]

    return cached(pins, steps) / "bin"


def wheelhouse(*pins):
    """A folder with the wheels of `pins` and their dependencies, for installs that must work offline."""
    pins = wanted(pins)
    download = [sys.executable, "-m", "pip", "download", "--only-binary", ":all:", *pins, "--dest"]
    return cached(("wheels", *pins), lambda prefix: [[*download, prefix]])


def cached(pins, steps):
    """The folder that the commands `steps(folder)` fill. They run once for these `pins`."""
    if CACHE.stat().st_uid != os.getuid():
        unavailable(f"{CACHE} belongs to another user; set POLY_TEST_TOOLS to a folder of your own")
    digest = hashlib.sha256(" ".join((*pins, sys.version)).encode()).hexdigest()[:8]
    name = re.sub(r"[^\w.]+", "-", pins[0]).strip("-") + f"-{digest}"
    prefix, complete = CACHE / name, CACHE / f"{name}.complete"
    with FileLock(CACHE / f"{name}.lock"):
        if not (complete.exists() and prefix.exists()):
            shutil.rmtree(prefix, ignore_errors=True)
            for step in steps(prefix):
                done = subprocess.run(step, env=FETCHING_ENVIRONMENT, cwd=CACHE, capture_output=True, text=True)
                if done.returncode:
                    unavailable(f"could not fetch {' '.join(pins)}: {done.stderr.strip()[-500:]}")
            complete.touch()
    return prefix
