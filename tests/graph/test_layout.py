import pytest

from polyharness_graph.layout import Role, is_project, role_of


@pytest.mark.parametrize("folder", [".", "web", "apps/docs", "packages/test", "crates/examples", "integration-tests"])
def test_a_project_is_always_one_that_the_graph_reads(folder):
    assert is_project(folder)
    assert role_of(f"{folder}/manifest".removeprefix("./")) is not Role.IGNORED


@pytest.mark.parametrize(
    "folder",
    ["docs", "Docs/site", "tests", "apps/web/e2e", "examples/apps/web", "demo", "apps/.cache", "packages/fixtures"],
)
def test_samples_and_what_serves_a_project_are_no_projects(folder):
    assert not is_project(folder)
