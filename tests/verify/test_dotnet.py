"""Verdicts with the real .NET SDK."""

import pytest

from polyharness.ecosystems.results import read_output
from polyharness.ecosystems.tally import Tally
from tests.verify.scenes import summary, with_heavy_tools


@with_heavy_tools("nuget")
def test_a_package_that_comes_only_through_a_release_is_linked_and_the_own_cache_stays_clean(scene, machine):
    scene.add("lib")
    scene.kit.release("mid", number=10, needs={"lib": "1.0.0"})
    scene.add("app", number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.open()
    scene.edit("lib", number=2)
    found = scene.judge("app")
    assert (*summary(found), found.new_failures) == ("upstream_break", ["lib"], False, ["test_total"])
    assert [one.name for one in (machine.root / ".nuget/packages/lib").iterdir()] == ["1.0.0"]


@with_heavy_tools("nuget")
def test_a_restore_that_puts_the_release_back_is_caught(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="env -u CustomAfterMicrosoftCommonTargets dotnet test")
    found = pair.judge("app")
    assert (found.verdict, "restored with a release" in found.reason) == ("untested", True)


VSTEST = """
  Failed Shop.CartTests.Total(count: 2) [3 ms]
  Error Message:
Failed!  - Failed:     1, Passed:     4, Skipped:     1, Total:     6, Duration: 9 ms - Shop.Tests.dll (net8.0)
Passed!  - Failed:     0, Passed:     2, Skipped:     0, Total:     2, Duration: 4 ms - Tax.Tests.dll (net8.0)
"""
TESTING_PLATFORM = """
failed Shop.CartTests.Total(count: 2) (3ms)

Test run summary: Failed!
  total: 8
  failed: 1
  succeeded: 6
  skipped: 1
"""


@pytest.mark.parametrize("output", [VSTEST, TESTING_PLATFORM], ids=["vstest", "testing-platform"])
def test_its_runners_name_what_failed(output):
    assert read_output(output) == Tally(frozenset(["Shop.CartTests.Total(count: 2)"]), 6, 1)
