import pytest

from polyharness.base.errors import UsageError
from polyharness.indexing.api import index
from polyharness.memory.repo_ranking import rank_repos, suggest_repos
from tests.support.memory import found, import_records, install_model, record
from tests.support.org import pyproject
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def indexed(home, org):
    org.add(
        "site",
        {"README.md": "# Site\n[![ci](https://ci.example/b.svg)](https://ci.example)\nOur blog.", "_posts/a.md": ""},
    )
    org.add("courier", {"README.md": "A durable job queue.", "pyproject.toml": pyproject("courier")})
    org.add("mailer", needs=["courier"])
    org.add("shop", needs=["mailer"])
    org.add("infra", {"terraform/cluster.tf": ""})
    index(home, [str(org.remotes)])


def reasons(home, intent):
    return {repo.name: repo.reasons for repo in rank_repos(home, intent)}


@pytest.mark.parametrize("with_model", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_repos_are_ranked_by_what_is_in_them_and_then_by_the_graph(machine, home, with_model):
    if with_model:
        install_model(machine)
    ranked = reasons(home, "write a blog post about our queue")
    assert (set(list(ranked)[:2]), "infra" in ranked) == ({"site", "courier"}, False)
    assert ranked["site"] == ['its README says "Site Our blog."']
    assert reasons(home, "terraform")["infra"] == ["it has terraform/cluster.tf"]
    assert reasons(home, "bake sourdough bread") == {}


@pytest.mark.parametrize("with_model", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_what_every_readme_says_points_at_no_repo(machine, home, org, with_model):
    if with_model:
        install_model(machine)
    org.push("shop", {"README.md": "Run the tests with `make test`, and fix what fails.", "tests/test_cart.py": ""})
    index(home, [])
    ranked = list(reasons(home, "fix the terraform tests"))
    assert (ranked[0], "shop" in ranked) == ("infra", False)
    with pytest.raises(UsageError, match="does not say which repos"):
        suggest_repos(home, "fix the tests")


def test_a_named_repo_brings_its_users(home):
    ranked = reasons(home, "courier's API must change.")
    assert list(ranked) == ["courier", "mailer", "shop"]
    assert ranked["courier"][0] == "you named it"
    assert (ranked["mailer"], ranked["shop"]) == (["it depends on courier"], ["it depends on courier through others"])


def test_what_a_similar_session_brought_in_counts(machine, home, org):
    open_session(machine, org.url("infra"), org.url("site"), intent="Rotate the TLS certificates")
    because = ['the similar session "Rotate the TLS certificates" involved it']
    assert reasons(home, "our TLS certificates expired") == {"infra": because, "site": because}


def test_a_changed_repo_is_read_again(home, org):
    assert reasons(home, "observability dashboards") == {}
    org.push("infra", {"README.md": "Dashboards for observability."})
    index(home, [])
    assert list(reasons(home, "observability dashboards")) == ["infra"]


def test_search_favours_the_neighbours_of_the_repo_at_hand(machine, home):
    import_records(
        machine, *(record(name, "Pin the linter", repo=f"acme/{name}") for name in ("infra", "mailer", "shop"))
    )
    assert found(home, "pin linter", near=["shop"]) == ["shop", "mailer", "infra"]
