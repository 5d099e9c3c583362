"""Which repos are a consumer's upstreams."""

from pathlib import Path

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


def test_nor_are_the_consumers_of_a_monorepos_member():
    produces = [Produces("lib", "packages/lib/package.json", 1, "npm", "lib")]
    produces += [Produces("errors", "package.json", 1, "npm", "errors")]
    facts = TreeFacts(produces, [Consumes("errors", "package.json", 1, "npm", "lib", "^1")], [], [])
    assert not facts.with_installed("lib", [Installed(".", "npm", ["errors"])]).needs("lib", NEEDS, RepoSettings())


def test_another_project_of_that_repo_can_use_them():
    assert upstreams("lib", ["server"], folder="site") == {"server", "errors", "base"}


def test_a_name_in_another_letter_case_is_another_package_for_npm(home, org):
    manifests = {"lib": '{"name": "Streams"}', "app": '{"name": "app", "dependencies": {"streams": "1"}}'}
    checkouts = {name: Path(org.add(name, {"package.json": text})) for name, text in manifests.items()}
    facts = TreeFacts.read(home, checkouts, dict.fromkeys(checkouts, "HEAD"))
    assert [use.package for use in facts.consumes] == ["streams"]


def test_a_backend_that_a_compose_file_builds_beside_it_is_nothing_to_link():
    produces = [Produces("api", "compose.yaml", 1, "docker", "api")]
    for scope, needed in (("dev", []), ("runtime", ["api"])):
        facts = TreeFacts(produces, [Consumes("web", "compose.yaml", 1, "docker", "api", "", scope)], [], [])
        assert [need.repo for need in facts.needs("web", ["api"], RepoSettings())] == needed
