"""Verdicts for a consumer whose base already fails two tests, from given results."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from polyharness.cli.delivery.verdict_text import show_verdicts
from polyharness.linking.steps import SuiteResult
from polyharness.session.events.verification import BrokenUse
from polyharness.verify.judging import Judge
from polyharness.verify.outcome import Outcome
from polyharness.verify.report import RepoVerdict

OLD = SuiteResult("app", "npm test", False, ["one", "two"], 40, counts=(40, 2, 0))
CRASH = SuiteResult("app", "npm test", False, [], None)


def judge(result_at, log=Path("/cache/run.log")):
    change = SimpleNamespace(
        subjects={"app": SimpleNamespace(changed=True, changes_tests=False)},
        upstreams={"app": ["lib"], "lib": []},
        changed_upstreams=lambda repo: ["lib"],
        is_breaking=lambda upstream, repo: False,
        states=lambda repo, own, heads=(), others="base": {repo: own, "lib": "head" if heads else others},
    )
    return Judge(change, "app", lambda name, states, attempt=0, **_: Outcome([result_at(states)], log=log)).finding()


@pytest.mark.parametrize(("culprit", "verdict"), [("lib", "upstream_break"), ("app", "own_change")])
def test_old_failures_do_not_hide_who_crashed_the_whole_run(culprit, verdict):
    found = judge(lambda states: CRASH if states[culprit] == "head" else OLD)
    assert (found.verdict, found.owners, found.new_failures) == (verdict, [culprit], [])


@pytest.mark.parametrize("breaks_base", [False, True])
def test_the_table_explains_breaks_base_where_it_says_it(capsys, breaks_base):
    show_verdicts([RepoVerdict("app", "pass", "It passes.", breaks_base=breaks_base)])
    assert ("breaks_base: without its own change" in capsys.readouterr().out) == breaks_base


def test_a_loss_that_one_file_uses_often_does_not_crowd_out_the_others(capsys):
    uses = [BrokenUse("app", "a.py", line, "lib", "render was removed") for line in range(1, 13)]
    uses.append(BrokenUse("app", "b.py", 3, "lib", "render was removed"))
    show_verdicts([RepoVerdict("app", "upstream_break", "It breaks.", broken_uses=uses)])
    assert [line.strip() for line in capsys.readouterr().out.splitlines() if "✗" in line] == [
        "✗ app: a.py:1: render was removed (and 11 more lines in that file)",
        "✗ app: b.py:3: render was removed",
    ]


def test_a_crash_is_not_new_if_the_base_crashes_too():
    assert judge(lambda states: CRASH).verdict == "inconclusive"


def test_a_hidden_folder_is_named_as_a_possible_cause_of_old_failures():
    hidden, plain = judge(lambda states: OLD, Path("/home/a/.cache/run.log")), judge(lambda states: OLD)
    assert (hidden.verdict, "such as /home/a/.cache." in hidden.hint) == ("already_broken", True)
    assert (plain.verdict, "hidden" in plain.hint, plain.known_failures) == ("already_broken", False, ["one", "two"])
