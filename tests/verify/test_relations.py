"""Which repos are a consumer's upstreams."""

from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.base import Installed
from polyharness.linking.relations import TreeFacts
from polyharness_graph.model import Consumes, Produces

NEEDS = {"base": [], "lib": [], "errors": ["lib"], "server": ["errors", "base"]}


def upstreams(consumer, installed, folder="."):
    produces = [Produces(name, "package.json", 1, "npm", name) for name in NEEDS]
    consumes = [Consumes(name, "package.json", 1, "npm", one, "^1") for name in NEEDS for one in NEEDS[name]]
    facts = TreeFacts(produces, consumes, [], []).with_installed(consumer, [Installed(folder, "npm", installed)])
    return {need.repo for need in facts.needs(consumer, NEEDS, RepoSettings())}


def test_a_librarys_own_consumers_are_not_its_upstreams_because_its_tools_install_them():
    assert upstreams("lib", ["server", "errors", "lib"]) == set()
    assert upstreams("lib", ["server", "errors", "base"]) == {"base"}


def test_another_project_of_that_repo_can_use_them():
    assert upstreams("lib", ["server"], folder="site") == {"server", "errors", "base"}
