"""Every Python that pyproject.toml names installs from wheels alone, on Linux and on both kinds of Mac."""

import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.support.tools import FETCHING_ENVIRONMENT, LATEST

pytestmark = [pytest.mark.slow, pytest.mark.contract]

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
PYTHONS = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(8, 30)))
# For each: uv's name for it, and what its Python says in a marker.
PLATFORMS = {
    "linux": ("x86_64-manylinux_2_28", "linux", "x86_64", "6.8.0-45-generic"),
    "arm linux": ("aarch64-manylinux_2_28", "linux", "aarch64", "6.8.0-45-generic"),
    "intel macos 15": ("x86_64-apple-darwin", "darwin", "x86_64", "24.6.0"),
    "macos 13": ("aarch64-apple-darwin", "darwin", "arm64", "22.6.0"),
    "macos 14": ("aarch64-apple-darwin", "darwin", "arm64", "23.6.0"),
}
RELEASED_BY = [] if LATEST else ["--exclude-newer", "2026-12-31T00:00:00Z"]


def resolve(python, platform, *options):
    """What the README's install line would fetch there, with the `s3` extra too."""
    target, *facts = PLATFORMS[platform]
    markers = dict(zip(("sys_platform", "platform_machine", "platform_release"), facts, strict=True))
    extras = PROJECT["optional-dependencies"]
    wanted = [
        f"{one.name}{one.specifier}"
        for one in map(Requirement, PROJECT["dependencies"] + extras["semantic"] + extras["s3"])
        if not one.marker or one.marker.evaluate(markers | {"python_version": python})
    ]
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    return subprocess.run(
        [*command, "--python-version", python, "--python-platform", target, *RELEASED_BY, *options],
        input="\n".join(wanted),
        env=FETCHING_ENVIRONMENT
        | {"MACOSX_DEPLOYMENT_TARGET": f"{platform[-2:]}.0" if "macos" in platform else "13.0"},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("python", "platform"),
    [
        pytest.param(*pair, marks=() if pair == (PYTHONS[-1], "intel macos 15") else pytest.mark.exhaustive)
        for pair in product(PYTHONS, PLATFORMS)
    ],
)
def test_no_compiler_is_needed(python, platform, tmp_path):
    # Left to itself, an installer takes the newest release, even if that has to be built.
    newest = resolve(python, platform, "--cache-dir", tmp_path)
    # From the same pages, since a mirror may list a new release in one answer and not in the next.
    wheels = resolve(python, platform, "--cache-dir", tmp_path, "--offline", "--only-binary", ":all:")
    assert (newest.returncode, wheels.returncode) == (0, 0), newest.stderr + wheels.stderr
    assert newest.stdout == wheels.stdout
    searches_by_keyword = python == "3.14" and platform in ("intel macos 15", "macos 13")
    assert ("onnxruntime==" not in wheels.stdout) == searches_by_keyword


@pytest.mark.exhaustive
def test_the_next_python_is_left_out_only_while_it_lacks_wheels():
    following = f"3.{int(PYTHONS[-1].partition('.')[2]) + 1}"
    refusals = [resolve(following, platform, "--only-binary", ":all:").stderr for platform in ("linux", "macos 14")]
    assert "wheels" in "".join(refusals), f"Python {following} installs now: raise requires-python"
