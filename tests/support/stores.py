"""Stores of every kind, and several people who use them from one test."""

import os
from contextlib import contextmanager
from unittest import mock

import pytest

from polyharness.config import Config
from polyharness.session.local import current_person
from polyharness.stores import Location
from polyharness.stores.admission import Admission
from polyharness.stores.editions import writing_editions

SLOW = pytest.mark.slow
ALL_AGREED = {"**": {"share_to": ["default"]}}
"""For `repos` in config. The pattern leaves `*` free for a test's own settings."""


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


def editions_to_write(home, url):
    return writing_editions(Admission(home, Config(), Location.parse(url)), [])


@contextmanager
def acting_as(machine):
    """Code called in process runs as that machine's person. Yields their home."""
    current_person.cache_clear()
    try:
        with mock.patch.dict(os.environ, machine.env, clear=True):
            yield machine.home
    finally:
        current_person.cache_clear()
