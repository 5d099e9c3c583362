"""Test ids, read from what the real runners print. Python's, Go's and Cargo's are read in the contract test too."""

import subprocess
import sys

import pytest

from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.node import results as node_results
from polyharness.ecosystems.python.results import read_pytest
from polyharness.ecosystems.results import ends_in_failures, read_junit, read_output, stops_early
from polyharness.ecosystems.tally import Tally
from polyharness.linking.installation import Installation
from polyharness.linking.testing import run_tests
from polyharness.runner.excerpts import findings, first_error
from tests.support.ecosystems import NODE_CLIENTS
from tests.support.org import write
from tests.support.tools import node_tools, npm_tool, system_program

CASES = """describe('sums', () => {
  it('adds', () => {})
  describe('of: many', () => { it('carries', () => { throw new Error('no:') }) })
})"""
OTHER_RUNNERS = ("jest@30.5.2", "vitest@5.1.2")


def output_of(folder, *command):
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


@pytest.mark.slow
@pytest.mark.contract
@pytest.mark.parametrize(
    ("pins", "command", "failure"),
    [
        (("mocha@12.0.3",), "mocha --color a.test.js", "sums of: many carries"),
        (OTHER_RUNNERS, "jest", "./a.test.js: sums \u203a of: many \u203a carries"),
        (OTHER_RUNNERS, "vitest run --globals", "a.test.js > sums > of: many > carries"),
    ],
    ids=["mocha", "jest", "vitest"],
)
def test_javascript_runners(tmp_path, pins, command, failure):
    write(tmp_path, {"a.test.js": CASES, "package.json": "{}"})
    program, *arguments = command.split()
    output = output_of(tmp_path, node_tools() / "node", npm_tool(*pins) / ".bin" / program, *arguments)
    assert read_output(output) == Tally(frozenset({failure}), 1), output


FAILING = "'carries', () => { throw Error('no') }"


@pytest.mark.exhaustive
@pytest.mark.contract
@pytest.mark.parametrize(
    ("pin", "cases", "failure"),
    [
        (
            "ava@6.4.1",
            "t = require('ava'); t = t.default ?? t; "  # Its later releases are ES modules.
            f"t('adds', t => t.pass()); t({FAILING}); t.skip('later', () => {{}})",
            "carries",
        ),
        (
            "uvu@0.5.6",
            f"t = require('uvu').test; t('adds', () => {{}}); t({FAILING}); t.skip('x'); t.run()",
            '"carries"',
        ),
        ("jasmine@7.0.0", f"it('adds', () => {{}}); it({FAILING}); xit('later', () => {{}})", "carries"),
    ],
    ids=["ava", "uvu", "jasmine"],
)
def test_less_common_javascript_runners(tmp_path, pin, cases, failure):
    write(tmp_path, {"a.test.js": cases, "package.json": "{}"})
    (tmp_path / "node_modules").symlink_to(npm_tool(pin))
    program = pin.partition("@")[0]
    runner = [] if program == "uvu" else [npm_tool(pin) / ".bin" / program]
    output = output_of(tmp_path, node_tools() / "node", *runner, "a.test.js")
    assert read_output(output) == Tally(frozenset({failure}), 1, 1), output


def test_a_checkers_complaint_is_the_same_wherever_it_moves_and_whatever_its_type_gains():
    said = "a.ts({}): error TS2339: Property '{}' does not exist on type '{{ {} }}'.\nFound 1 error.\n".format
    assert findings(said("3,1", "warning", "a: 1")) == findings(said("9,4", "warning", "a: 1; b: 2"))
    assert findings(said("3,1", "warning", "a: 1")) != findings(said("3,1", "info", "a: 1"))
    assert findings("a.py:3: note: See the docs\na.py:4: error: No [attr]\n") == ["a.py: error: No [attr]"]


@pytest.mark.parametrize(
    ("label", "announcement"),
    [
        ("libs/{} test:", "libs/{} test$ jest"),
        ("{}:test:", "{}:test: cache miss, executing 1a"),
        ("[{}]", "[{}] jest exited with code 1"),
    ],
    ids=["pnpm", "turbo", "concurrently"],
)
def test_scripts_that_run_side_by_side_are_read_apart(label, announcement):
    lines = ["FAIL sum.test.js", "  ● carries", "Tests:       1 failed, 2 passed, 3 total"]
    output = "\n".join(
        [*map(announcement.format, "ab"), *(f"{label.format(one)} {line}" for line in lines for one in "ab")]
    )
    tally = read_output(output)
    assert (len(tally.failures), tally.passes, stops_early("npm test", output)) == (2, 4, True)


@pytest.mark.parametrize(
    ("output", "unloaded"),
    [
        ("== short test summary info ==\nERROR a.py\nFAILED b.py::test_it\n== 1 failed, 1 error in 1s ==", "a.py"),
        (
            "FAIL a.js\n  ● Test suite failed to run\nFAIL b.js\n  ● it\nTests: 1 total",
            "a.js: Test suite failed to run",
        ),
        (" FAIL  a.ts [ a.ts ]\n FAIL  b.ts > it\n   Tests  1 failed (1)", "a.ts"),
        ("FAIL\ta [build failed]\n--- FAIL: TestIt\nFAIL\tb\t0.1s", "a [build failed]"),
    ],
    ids=["pytest", "jest", "vitest", "go"],
)
def test_a_file_that_does_not_load_is_told_from_a_test_that_fails(output, unloaded):
    assert (len(read_output(output).failures), read_output(output).unloaded) == (2, {unloaded})


def test_tap_with_no_counts_is_counted():
    output = "TAP version 14\nok 1 - adds\nok 2 - later # SKIP\nnot ok 3 - carries\n1..3\n"
    assert read_output(output) == Tally(frozenset({"carries"}), 1, 1)


@pytest.mark.slow
@pytest.mark.contract
@pytest.mark.parametrize("passing", [0, 30], ids=["short", "with a recap"])
def test_buns_own_runner(tmp_path, passing):
    more = f"\nfor (let n = 0; n < {passing}; n++) it('passes ' + n, () => {{}})"
    write(tmp_path, {"a.test.js": CASES + more, "b.test.js": "import './missing'"})
    output = output_of(tmp_path, next(npm_tool(NODE_CLIENTS["bun"]).glob("@oven/*/bin/bun")), "test")
    failures = frozenset({"a.test.js > sums > of: many > carries", "b.test.js > Unhandled error"})
    unloaded = frozenset({"b.test.js > Unhandled error"})
    assert read_output(output) == Tally(failures, 1 + passing, unloaded=unloaded), output


@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_nodes_own_runner(tmp_path, reporter):
    cases = "const {describe, it} = require('node:test')\n" + CASES
    write(tmp_path, {"a.test.js": cases, "b.test.js": cases})
    output = output_of(tmp_path, system_program("node"), "--test", f"--test-reporter={reporter}")
    failures = frozenset(f"{file}.test.js > sums > of: many > carries" for file in "ab")
    assert read_output(output.replace(f"{tmp_path.resolve()}/", "")) == Tally(failures, 2), output


def test_failures_with_one_title_are_counted_apart():
    assert read_output("not ok 1 same\nnot ok 2 same\n# pass 0\n") == Tally(frozenset({"same", "same (2)"}), 0)


def test_a_go_test_is_not_a_failure_beside_its_subtest():
    output = "--- FAIL: TestA (0s)\n    --- FAIL: TestA/one (0s)\n--- FAIL: TestB (0s)\nFAIL\tm\t0.1s\n"
    assert read_output(output).failures == {"m.TestA/one", "m.TestB"}


PYTEST_CASES = """import logging, pytest
def test_passes(): pass
class TestGroup:
    def test_fails(self):
        logging.error("FAILED not_a_test")
        print("FAILED not_a_test - either")
        assert [1] == [2]
@pytest.fixture
def broken(): raise OSError
def test_errs(broken): pass
"""


@pytest.mark.parametrize("verbosity", ["-q", "-v"])
def test_pytest(tmp_path, verbosity):
    write(tmp_path, {"test_a.py": PYTEST_CASES})
    output = output_of(tmp_path, sys.executable, "-m", "pytest", "--disable-plugin-autoload", verbosity)
    assert read_output(output) == Tally(frozenset({"test_a.py::TestGroup::test_fails", "test_a.py::test_errs"}), 1)


def test_junit_xml_is_read_when_the_output_says_nothing_but_never_from_an_earlier_run(org, tmp_path):
    org.add("app", {"test_a.py": PYTEST_CASES})

    def failures(command):
        settings = RepoSettings(test=command, junit="out/*.xml")
        return run_tests(Installation("app", org.clones / "app", settings, tmp_path / "log")).suites[0].failures

    quietly = f"{sys.executable} -m pytest --disable-plugin-autoload --junitxml out/a.xml > /dev/null"
    assert failures(quietly) == ["test_a.TestGroup.test_fails", "test_a.test_errs"]
    assert failures("false") == []


@pytest.mark.parametrize("content", ["", "<testsuite>", "<a/>", '<!DOCTYPE a [<!ENTITY b "c">]><testcase name="&b;"/>'])
def test_a_report_that_cannot_be_read_names_no_tests(tmp_path, content):
    write(tmp_path, {"a.xml": content})
    assert read_junit([tmp_path / "a.xml"]) is None


def test_a_run_that_was_cut_short_names_no_tests():
    assert read_output("test a ... FAILED\nnot ok 1 - b\n--- FAIL: TestC\nSegmentation fault\n") is None


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("> a@1.0.0 test\n  1 passing (2ms)\n  2 failing\n\n  1) a:\n", True),
        ("Tests:       1 failed, 2 total\nJest did not exit one second after the test run has completed.\n", True),
        ("  1 passing (2ms)\n", False),
        ("  1) is still running\n", False),
        ("  1 passing (2ms)\n  2 failing\n\n> b@1.0.0 test\n> mocha\n", False),
        ("  1 passing (2ms)\n  2 failing\n\n  3 passing (2ms)\n", False),
    ],
)
def test_a_run_is_over_only_if_its_last_word_is_a_report_of_failures(output, expected):
    assert ends_in_failures(output) == expected


def test_rubys_exception_is_found_though_its_class_comes_last():
    line = "a.rb:1:in 'Kernel#require': cannot load such file -- rack (LoadError)"
    assert first_error(f"{line}\n\tfrom a.rb:1:in '<main>'\nrake aborted!") == line


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ("       612 passed\n         2 skipped\n", Tally(frozenset(), 612, 2)),
        ("         1 failed\n       611 passed\n", None),
        ("       611 passed\n         2 skipped\n         1 error\n", None),
    ],
)
def test_the_ending_of_pytest_pretty_is_read_unless_it_hides_the_names_of_failures(counts, expected):
    assert read_pytest(f"tests/test_a.py ..  [100%]\nResults (1.26s):\n{counts}") == expected


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("ok a.js ...... 14/14\nok b.js ........ 3/3\ntotal ........ 17/17", [Tally(frozenset(), 15)]),
        ("ok empty.js .... 1/1\ntotal .......... 1/1", [Tally(frozenset(), 0)]),
        ("not ok a.js .. 12/14\ntotal ........ 12/14", []),
    ],
)
def test_the_totals_of_the_first_tap_are_read_unless_something_failed(report, expected):
    assert list(filter(None, node_results.read_results(f"{report}\n\nok\n"))) == expected
