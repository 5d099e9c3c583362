"""Fakes of the forges that cannot run here. They serve on loopback, and their repos are real."""

import pytest

from tests.support.forges.clock import SimulatedClock
from tests.support.forges.github import FakeGitHub
from tests.support.forges.gitlab import FakeGitLab

__all__ = ["FakeGitHub", "FakeGitLab", "SimulatedClock", "forge"]


@pytest.fixture
def forge(machine, tmp_path):
    """A GitHub that the test's machine is signed in to."""
    with FakeGitHub(tmp_path / "forge") as fake:
        fake.sign_in(machine)
        yield fake
