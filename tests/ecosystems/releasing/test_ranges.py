"""A range moves in the style in which it was written."""

import pytest

from polyharness.ecosystems.ranges import moved_range, widened_range
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness_graph.ecosystems.registry import rules_for


@pytest.mark.parametrize(
    ("old", "version", "new"),
    [
        ("^1.2.0", "2.0.0", "^2.0.0"),
        ("~1.2", "1.3.1", "~1.3.1"),
        ("1.x", "2.1.0", "2.x"),
        ("*", "2.1.0", "*"),
        (">=1.2.0 <2.0.0", "2.1.0", ">=2.1.0 <3.0.0"),
        (">= 1.2, < 4", "2.1.0", ">= 2.1.0, < 4"),
        (">0.1,<=0.2,!=0.1.5", "0.3.0", ">=0.3.0,<0.4,!=0.1.5"),
        ("~=1.2", "2.1.3", "~=2.1"),
        ("==1.4.*", "2.1.3", "==2.1.*"),
        (">=2.0", "2.0.0", ">=2.0"),
        ("^1.0.0 || ^2.0.0 || ^3.0.0", "2.1.0", "^2.1.0 || ^3.0.0"),
        ("^1.0.0 || ^2.0.0", "3.0.0", "^3.0.0"),
        ("1.0.0 - 1.9.0", "2.0.0", "^2.0.0"),
        ("^1.0.0", "2.0.0-rc.1", "^2.0.0-rc.1"),
    ],
)
@pytest.mark.parametrize("rules", [rules_for("npm"), rules_for("pypi")], ids=["semver", "pep440"])
def test_a_range_keeps_its_style_and_moves_only_once(old, version, new, rules):
    assert moved_range(old, version, rules) == new
    assert moved_range(new, version, rules) == new


@pytest.mark.parametrize(
    ("ecosystem", "old", "version", "new"),
    [
        ("maven", "1.0", "2.1", "2.1"),
        ("maven", "[1.0]", "2.1", "[2.1]"),
        ("maven", "[1.0,2.0)", "2.1", "[2.1,3.0)"),
        ("maven", "[1.0,2.0)", "2.0-RC1", "[2.0-RC1,3.0)"),
        ("maven", "[1.0,2.1]", "2.1", "[2.1,2.1]"),
        ("maven", "[1,)", "2.1", "[2.1,)"),
        ("maven", "1.4.+", "2.1.3", "2.1.+"),
        ("npm", "1.2", "2.1.3", "2.1"),
        ("npm", "^1.0.0 || ^3.0.0", "2.0.0", "^2.0.0 || ^3.0.0"),
        ("npm", "1.0.0 - 3.0.0", "2.0.0", "2.0.0 - 3.0.0"),
        ("npm", ">=1.0.0 <2.0.0", "2.0.0-rc.1", ">=2.0.0-rc.1 <3.0.0"),
        ("pypi", "==1.0", "1!2.0", "==1!2.0"),
    ],
)
def test_each_ecosystem_has_styles_of_its_own(ecosystem, old, version, new):
    assert ECOSYSTEMS[ecosystem].releases.moved(old, version, rules_for(ecosystem)) == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("^1.2.0", "^1.2.0 || ^2.0.0"),
        ("^0.9.0 || 1.x", "^0.9.0 || 1.x || 2.x"),
        ("^1.0.0 || ^3.0.0", "^1.0.0 || ^2.0.0 || ^3.0.0"),
        (">=1.2 <2", ">=1.2 <3"),
    ],
)
def test_a_widened_range_loses_nothing(old, new):
    assert widened_range(old, "2.0.0", rules_for("npm")) == new


def pom(body, artifact="app"):
    own = f"<groupId>acme</groupId><artifactId>{artifact}</artifactId><version>1.0.0</version>"
    return f"<project>\n{own}\n{body}\n</project>\n"


def dependency(group, artifact, version):
    return f"<dependency>\n <groupId>{group}</groupId>\n <artifactId>{artifact}</artifactId>\n {version}\n</dependency>"
