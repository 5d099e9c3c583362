import pytest

from polyharness.delivery.ci.explaining import accounts_for
from polyharness.session.events.delivery import ChecksExplained

INSTALLED = "Installed 2 packages\n + ui-kit==1.0.0\n"


@pytest.mark.parametrize(
    ("outcome", "failure", "check", "log", "waits"),
    [
        ("passes", None, "test", None, False),
        ("fails", None, "CI / test (3.12)", None, True),
        ("fails", None, "ci/jenkins", None, True),
        ("fails", None, "Test and lint / eslint", None, False),
        ("fails", None, "lint_and_test", None, True),
        ("fails", None, "classify", None, True),
        ("fails", None, "ci", "exit status 1", True),
        ("cannot_install", None, "lint", None, True),
        ("cannot_install", None, "license/cla", None, False),
        ("cannot_install", None, "lint", "No solution found\n  only ui-kit==1.0.0 is available", True),
        ("cannot_install", None, "test", "No space left on device", False),
        ("fails", "tests.test_sum.Sums.test_carry", "ci", "FAILED tests/test_sum.py::Sums::test_carry", True),
        ("fails", "tests/test_sum.py::test_carry[1.5]", "ci", "FAIL: test_carry (tests.test_sum)", True),
        ("fails", "tests/test_sum.py", "ci", "ERROR collecting tests/test_sum.py", True),
        ("fails", "test/sum.js > sums > carries one", "ci", "not ok 1 - carries one", True),
        ("fails", "tests/test_sum.py::test_carry", "ci", f"{INSTALLED}app.py:1:1: F401 unused import", False),
        ("fails", "tests/test_sum.py::test_carry", "test", "FAILED tests/test_sum.py::test_carry_twice", False),
        ("fails", "tests/test_sum.py::test_carry", "lint", 'app.py:1: error: Module "ui_kit" has no Tag', True),
    ],
)
def test_a_check_waits_only_if_it_can_be_the_failure_that_the_release_brings(outcome, failure, check, log, waits):
    failures = [failure] if failure else []
    trial = ChecksExplained(
        repo="app", head_sha="0" * 40, with_releases=outcome, failures=failures, packages=["ui-kit"]
    )
    assert accounts_for(trial, check, log) == waits
