"""Stores of every kind, and several people who use them from one test."""

import os
from contextlib import contextmanager
from unittest import mock

import pytest

from polyharness.session.local import current_person

SLOW = pytest.mark.slow


@pytest.fixture(params=["git", "file", pytest.param("s3", marks=SLOW), pytest.param("gitea", marks=SLOW)])
def store_url(request, tmp_path):
    """An empty store of each kind."""
    match request.param:
        case "git":
            return str(tmp_path / "store.git")
        case "file":
            return str(tmp_path / "store.poly")
        case "s3":
            return request.getfixturevalue("bucket")
        case "gitea":
            return request.getfixturevalue("gitea").add_empty("store")


@pytest.fixture
def coworker(request, new_machine):
    """Makes machines that can reach whichever servers the test's own machine can."""

    def make(person):
        other = new_machine(person)
        other.env |= {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        if "gitea" in request.fixturenames:
            request.getfixturevalue("gitea").sign_in(other)
        return other

    return make


@contextmanager
def acting_as(machine):
    """Code called in process runs as that machine's person. Yields their home."""
    current_person.cache_clear()
    try:
        with mock.patch.dict(os.environ, machine.env, clear=True):
            yield machine.home
    finally:
        current_person.cache_clear()
