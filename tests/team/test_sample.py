"""What earlier releases published must open in this one. Never change a sample to make this pass."""

from pathlib import Path
from unittest import mock

import pytest

from polyharness.base.files import write_atomically
from polyharness.config import load_config
from polyharness.config.patterns import NamedRepo
from polyharness.config.team import load_accepted
from polyharness.handoff.store_listing import StoreListing
from polyharness.handoff.team_sessions import team_sessions
from polyharness.memory.repo_ranking import rank_repos
from polyharness.repos.questions import affected, why
from polyharness.repos.team_graph import load_graph
from tests.support.memory import found
from tests.support.org import git
from tests.team.publishing import agree, notices_of_sync

SAMPLES = Path(__file__).parents[2] / "fixtures/team"


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("format-*")), ids=lambda path: path.name)
def test_a_sample_publication_opens(sample, person, tmp_path):
    git(tmp_path, "clone", "--quiet", "--mirror", sample / "git.bundle", "sessions.git")
    reader = person("reader", str(tmp_path / "sessions.git"))
    home = reader.home
    with mock.patch.object(StoreListing, "entries", return_value={}):  # So the sessions can only come from the edition.
        assert notices_of_sync(reader) == ""
    agree(reader)

    [session] = team_sessions(home)
    assert (session.name, found(home, "blue")) == ("button", [session.id])
    [user] = affected(home, "ui@2.0.0", ecosystem="pypi").direct[:1]
    assert (user.repo, user.verdict, user.owners) == ("acme/shop", "excludes", ["@acme/web"])
    assert affected(home, "idna").indirect[0].locked == ("3.6",)
    assert affected(home, "g:guava").direct[0].range == "33.0"
    assert [problem.path for problem in load_graph(home).problems] == ["package.json"]
    ties = {edge.name for chain in why(home, "shop", "ui").chains for edge in chain.edges}
    assert ties == {"ui", "acme:parent", "acme/ui", "GET /themes/{id}", "the orders queue"}
    assert rank_repos(home, "dialogs")[0].name == "acme/ui"
    assert load_config(home).for_repo(NamedRepo("acme/ui")).test == "make test"


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("format-*")), ids=lambda path: path.name)
def test_a_sample_of_an_accepted_config_stays_in_force(sample, home):
    write_atomically(home.team_config_file, (sample / "team-config.json").read_bytes())
    assert load_config(home).for_repo(NamedRepo("acme/ui")).test == "make test"
    assert [edge.name for edge in load_accepted(home).config.graph.add] == ["the orders queue"]
