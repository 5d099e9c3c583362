import pytest

from polyharness_graph.ecosystems.jvm.rules import compare
from polyharness_graph.ecosystems.registry import rules_for


@pytest.mark.parametrize(
    ("rules", "range", "admitted", "excluded"),
    [
        ("npm", "^0.4.1", "0.4.9", "0.5.0"),
        ("npm", "^4.1.0", "4.2.0+build", "4.2.0-rc.1"),
        ("npm", "2.x || >= 4.1 <5", "4.1.0", "3.0.0"),
        ("npm", "4.1.0", "v4.1.0", "4.1.1"),
        ("cargo", "4.1.0", "4.7.0", "5.0.0"),
        ("cargo", ">= 0.7, < 0.9", "0.8.3", "0.9.0"),
        ("cargo", "4.1.*", "4.1.7", "4.2.0"),
        ("pypi", "~=4.1", "4.9rc1", "5.0"),
        ("pypi", "!=4.1.*", "4.10", "4.1.3"),
        ("poetry", "~4.1 || ^6", "6.3", "4.2"),
        ("go", "v0.4.1", "v1.0.0", "v0.4.0"),
        ("go", "v4.1.0", "v4.1.0", "v5.0.0"),
        ("maven", "4.1", "4.1.0.Final", "4.2"),
        ("maven", "(,3],[4.1,5)", "5-SNAPSHOT", "4.1-rc1"),
        ("maven", "]4,5[", "4.0.1", "4"),
        ("maven", "4.1.+", "4.1.7", "4.10.0"),
    ],
)
def test_each_ecosystem_judges_by_its_own_rules(rules, range, admitted, excluded):
    assert rules_for(rules, rules).admits(range, admitted) is True
    assert rules_for(rules, rules).admits(range, excluded) is False


@pytest.mark.parametrize(
    ("rules", "range"), [("npm", "next"), ("pypi", "^1"), ("poetry", "??"), ("go", "main"), ("maven", "latest.release")]
)
def test_what_is_no_range_gets_no_verdict(rules, range):
    assert rules_for(rules, rules).admits(range, "1.0.0") is None


def test_mavens_order():
    order = ["4-a1", "4-beta-2", "4-M3", "4-RC1", "4-SNAPSHOT", "4", "4-sp1", "4-jre", "4-1", "4.0.1", "4.9", "4.10"]
    for place, version in enumerate(order):
        assert [compare(version, other) for other in order] == [1] * place + [0] + [-1] * (len(order) - place - 1)


@pytest.mark.parametrize(
    ("ecosystem", "order"),
    [
        ("npm", "1.9.0 1.10.0 2.0.0-alpha 2.0.0-beta.5 2.0.0-beta.11 2.0.0-rc.1 2.0.0"),
        ("cargo", "0.9.9+wasi 2.0.0-beta.5 2.0.0-rc.1 2.0.0 2.1"),
        ("go", "v0.0.0-20240101000000-0123456789ab v1.0.0-beta.5 1.0.0-rc.1 v1.0.0 v2.0.0+incompatible"),
        ("pypi", "2.0.dev9 2.0b5 2.0rc1 2.0 2.0.post1 2.0.1 1!0.1"),
        ("maven", "2.0-beta-5 2.0-RC1 2.0-SNAPSHOT 2.0.Final 2.0-sp1 2.1"),
        ("git", "main v1.9 2.0.0-beta.5 2.0.0-rc.1 v2.0 2.0.1"),
    ],
)
def test_each_ecosystem_orders_versions_by_its_own_rules(ecosystem, order):
    backwards = order.split()[::-1]
    assert sorted(backwards, key=rules_for(ecosystem).rank) == order.split()


@pytest.mark.parametrize(
    ("ecosystem", "stable", "unfinished"),
    [
        ("npm", "1.0.0 1.0.0+build.5", "1.0.0-rc.1 1.0.0-0"),
        ("cargo", "0.9.9+wasi-0.2", "1.0.0-alpha"),
        ("go", "v1.0.0 v2.0.0+incompatible", "v0.0.0-20240101000000-0123456789ab"),
        ("pypi", "1.0 1.0.post1 1!2.0", "1.0rc1 1.0.dev0 1.0.post1.dev2"),
        ("maven", "6.0.0.Final 33.0-jre 5.1.RELEASE 1.0-sp1", "6.0.0.CR2 1.0-SNAPSHOT 2.0-M1 1.0-beta-2 21-ea"),
    ],
)
def test_each_ecosystem_has_its_own_finished_releases(ecosystem, stable, unfinished):
    assert list(filter(rules_for(ecosystem).is_stable, f"{stable} {unfinished}".split())) == stable.split()
