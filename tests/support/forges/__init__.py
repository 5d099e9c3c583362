"""Fakes of the forges that cannot run here. They serve on loopback, and their repos are real."""

from tests.support.forges.clock import SimulatedClock
from tests.support.forges.github import FakeGitHub
from tests.support.forges.gitlab import FakeGitLab

__all__ = ["FakeGitHub", "FakeGitLab", "SimulatedClock"]
