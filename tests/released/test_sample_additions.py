"""An edition that an earlier release added to must open in this one. Never change a sample to make this pass."""

from pathlib import Path
from unittest import mock

import pytest

from polyharness.handoff.store_listing import StoreListing
from polyharness.handoff.team_sessions import team_sessions
from polyharness.memory.index.reader import IndexReader
from polyharness.memory.recall import recall
from tests.handoff.people import Person
from tests.support.memory import found
from tests.support.org import git
from tests.team.publishing import notices_of_sync, stored

SAMPLES = Path(__file__).parents[2] / "fixtures/team"


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("additions-*")), ids=lambda path: path.name)
def test_added_sessions_are_read_from_the_edition(sample, machine, tmp_path):
    git(tmp_path, "clone", "--quiet", "--mirror", sample / "git.bundle", store := str(tmp_path / "sessions.git"))
    machine.configure(store=store)
    reader = Person(machine)
    assert sum("/added-" in name for name in stored(reader, store)) == 4
    with mock.patch.object(StoreListing, "entries", return_value={}):  # So the sessions can only come from the edition.
        assert notices_of_sync(reader) == ""

    new, *unchanged, changed = team_sessions(reader.home)
    assert [row.intent for row in (*unchanged, changed)] == [*["Routine"] * 7, "cloves"]
    assert (found(reader.home, "paying"), found(reader.home, "cloves")) == ([new.id], [changed.id])
    assert not recall(reader.home, IndexReader.lacks_vectors)
