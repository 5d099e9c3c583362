"""Writes the sample of a bucket with a journal.

Run `pytest tests/team/make_journal_sample.py` once, with a new folder's name, when the journal gains a field or a
format. Released samples never change.
"""

from unittest import mock

from polyharness.handoff.store_listing import StoreListing
from polyharness.stores.interface import FORMAT
from polyharness.stores.journal import Journal
from tests.support.org import write
from tests.team.test_journal import SAMPLES, Team


def test_make_the_sample(person, memory_bucket):
    (folder := SAMPLES / f"format-{FORMAT}-began").mkdir(parents=True)
    team = Team(person, memory_bucket.url, sessions=1)
    for text in ("nutmeg", "cloves"):
        memory_bucket.now += 60
        StoreListing.checked(team.job.home, team.location)
        team.share(text=text)
    with mock.patch.object(Journal, "finish"):
        team.share(text="ginger")
    write(folder, {path: content for path, (content, _) in memory_bucket.objects.items()})
