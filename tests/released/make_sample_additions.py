"""Writes the sample of an edition of sessions that a job has added to.

The sample is what 9992e89 wrote when `pytest` ran this file in a checkout of it. Released samples never change.
"""

from pathlib import Path

from tests.handoff.people import Person
from tests.support.memory import install_model
from tests.support.org import git
from tests.team.test_additions import FEW, Team


def test_make_the_sample(coworker, tmp_path):
    def person(name, url):
        install_model(machine := coworker(name))
        machine.configure(store=url)
        return Person(machine)

    (folder := Path(__file__).parents[2] / "fixtures/team/additions-1").mkdir()
    team = Team(person, str(tmp_path / "store.git"))
    for number, text in ((FEW, "Customers could not finish paying for their orders"), (0, "cloves")):
        team.share(number, text)
        assert team.job.publish().vectors
    git(team.url, "bundle", "create", folder / "git.bundle", "--all")
