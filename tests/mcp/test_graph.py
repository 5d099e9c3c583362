import pytest

from polyharness.indexing.api import index
from tests.support.mcp import Tools


@pytest.fixture
def tools(home, org):
    org.add("ui")
    org.add("shop", needs=["ui>=1,<2"])
    org.add("platform", needs=["shop"])
    index(home, [str(org.remotes)])
    return Tools(home)


def test_affected_says_who_needs_a_bump_where_and_in_what_order(tools):
    assert tools("affected", package="ui@2.0.0").splitlines() == [
        "ui comes from ui.",
        "shop: pyproject.toml:4 >=1,<2 excludes",
        "platform: through ui > shop",
        "Order: shop; then platform",
    ]
    assert "Did you mean platform?" in tools("affected", package="platfrom")


def test_why_gives_each_step_with_its_line(tools):
    assert tools("why", repo="platform", other="ui").splitlines() == [
        "platform uses shop of shop: pyproject.toml:4",
        "shop uses ui of ui: pyproject.toml:4",
    ]


def test_repos_are_found_with_their_neighbours(tools):
    assert tools("find_repos", query="shop").startswith("shop; makes shop; uses ui; used by platform")
    assert len(tools("find_repos").splitlines()) == 3


def test_with_nothing_indexed_the_answer_is_not_that_nobody_is_affected(home):
    assert "poly index" in Tools(home)("affected", package="ui", fails=True)
