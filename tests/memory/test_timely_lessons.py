"""A lesson arrives with its error or its release, and goes when it is wrong or never helps."""

import pytest

from polyharness.delivery.lessons import asking_for_a_lesson, learn_from_fixes
from polyharness.memory import lesson_writing as lessons
from polyharness.memory.lesson_views import list_lessons
from polyharness.memory.lesson_writing import LessonAuthor, add_lesson
from polyharness.memory.lessons.advice import Adviser, record_brief
from polyharness.memory.lessons.follow_up import lesson_news, tell_corrections
from polyharness.memory.lessons.records import Finding
from polyharness.memory.lessons.symptoms import describes
from polyharness.memory.lessons.track_record import note_offered
from polyharness.session.events.turns import TurnEnded
from polyharness.session.local import new_id
from polyharness.verify.report import RepoVerdict
from tests.support.delivery import Change
from tests.support.mcp import Tools
from tests.support.rollouts import Fleet, states
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session

WEBHOOKS = "Stripe webhooks arrive twice"
GONE = "TypeError: ui.old_render is not a function"
IMPORT = "ImportError: cannot import name 'url_quote' from 'werkzeug.urls'"


@pytest.fixture
def me(home):
    return LessonAuthor(home)


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("billing", needs=["stripe>=7,<9", "flask==2.3.1"]), intent="Fix the tests")


def advice(local, task=WEBHOOKS):
    return Adviser.of(local, local.state(), "billing").on_task(task, 1000)


def end_turn(local, status="done", answer=""):
    local.record(TurnEnded(turn=new_id(), repo="billing", agent="script", status=status, answer=answer))


@pytest.mark.parametrize(
    ("error", "log", "is_described"),
    [
        (GONE, "ok 1\n\x1b[31mTypeError\x1b[0m: _widgets.old_render is not a function\n  at a (b.js:1:2)", True),
        (GONE, "TypeError: ui.old_paint is not a function", False),
        (GONE, "calling old_render\nTypeError: x is not a function", False),
        (f"{IMPORT} (/srv/a/site/urls.py)", f"E   {IMPORT} (/opt/b/lib/urls.py)", True),
        (IMPORT, IMPORT.replace("url_quote", "url_parse"), False),
        (
            "src/a.ts(3,9): error TS2305: no exported member 'Old'",
            "b.ts(8,1): error TS2305: no exported member 'Old'",
            True,
        ),
        ("Error: Cannot find module '@scope/ui' in <repo>", "Error: Cannot find module '@scope/ui' in shop", True),
        ("Error: Cannot find module '@scope/ui'", "Error: Cannot find module '@scope/api'", False),
        ("HTTPError: 429 from the registry", "HTTPError: 404 from the registry", False),
        ("AssertionError: 2 != 1", "AssertionError: 2 != 1", False),
        ("Error: Process completed with exit code 1", "Error: Process completed with exit code 1", False),
    ],
)
def test_the_same_error_is_known_in_another_repo_and_a_similar_one_is_not(error, log, is_described):
    assert describes(Finding(text="", error=error), log) == is_described


def test_a_lesson_that_names_no_error_can_quote_one():
    assert describes(Finding(text="Pin Werkzeug", evidence=f"It failed with {IMPORT}"), IMPORT)
    assert not describes(Finding(text="Pin Werkzeug", evidence="An ImportError"), IMPORT)


def test_a_lesson_about_other_versions_is_kept_away(machine, me, local):
    machine.configure(lessons={"per_brief": 20})
    fitting = ["stripe@7", "stripe@8.1", "Flask>=2.3 <3", "flask", "billing@1", "billing@2", "docker@20"]
    others = ["stripe@6", "stripe>=9", "flask@3", "flask<2.3", "billing@0.9"]
    packages = {add_lesson(me, WEBHOOKS, package=package).id: package for package in (*fitting, *others)}
    assert {packages[one.lesson] for one in advice(local).lessons} == {*fitting}
    moving = advice(local, f"{WEBHOOKS}. Upgrade Flask to 3.0")
    assert {packages[one.lesson] for one in moving.lessons} == {*fitting, "flask@3"}


def test_one_sentence_of_a_long_task_is_enough_and_a_quoted_log_is_not(me, local):
    add_lesson(me, WEBHOOKS)
    around = "Add refunds to the checkout page.\nKeep the invoice layout.\n{}\nThen translate the receipts."
    assert advice(local, around.format("Stripe webhooks may arrive during a deployment.")).lessons
    assert not advice(local, around.format(f"> {WEBHOOKS}")).lessons


def test_an_agent_hears_once_that_its_lesson_was_corrected_or_withdrawn(home, me, local):
    wrong, old = add_lesson(me, WEBHOOKS), add_lesson(me, f"{WEBHOOKS} on Mondays")
    record_brief(local, "billing", "", advice(local))
    assert tell_corrections(local, local.state(), "billing") == ""
    lessons.correct_lesson(me, wrong.id, "They arrive late")
    lessons.retire_lesson(me, old.id, "A reason that no agent needs")

    assert tell_corrections(local, local.state(), None) == ""
    told = tell_corrections(local, local.state(), "billing")
    assert ('> "They arrive late"' in told, f"Withdrawn: lesson {old.id[:6]}." in told) == (True, True)
    end_turn(local, "failed")
    in_its_own_ui = Tools(home, local, repo="billing")
    assert [told in in_its_own_ui("search_sessions", query="sourdough") for _ in range(2)] == [True, False]


def test_a_lesson_that_never_helps_stops_being_offered(machine, home, me, local):
    machine.configure(lessons={"offers_without_help": 2})
    lesson = add_lesson(me, WEBHOOKS)
    note_offered(home, [lesson.id], new_id())
    record_brief(local, None, "", advice(local))
    assert advice(local).lessons
    note_offered(home, [lesson.id], new_id())
    assert (advice(local).lessons, list_lessons(me)[0].worn_out) == ([], True)
    assert Adviser.of(local, local.state(), None).on_query(WEBHOOKS, 400).lessons
    lessons.confirm_lesson(me, lesson.id)
    assert advice(local).lessons


def test_only_a_fix_that_worked_leaves_a_lesson(me, local):
    for verdict, answer in (
        ("own_change", "Lesson: A guess"),
        ("pass", "Lesson: none"),
        ("pass", "**Lesson:** Pin it"),
    ):
        prompt = asking_for_a_lesson(local, "billing", "Fix it", [], [f"> {IMPORT} (/home/dev/app/urls.py)"])
        assert "`Lesson: `" in prompt
        end_turn(local, answer=f"Done.\n{answer}")
        for later in (verdict, "pass"):
            learn_from_fixes(local, [RepoVerdict("billing", later, "")])
    assert [(one.text, one.error) for one in list_lessons(me)] == [("Pin it", f"{IMPORT} (/…/urls.py)")]
    asking_for_a_lesson(local, "billing", "Fix it", [], [IMPORT])
    assert '> "Pin it"' in lesson_news(local, local.state(), "billing")
    end_turn(local)
    assert lesson_news(local, local.state(), "billing") == ""


def test_a_lesson_that_is_retired_before_its_turn_begins_is_not_given(me, local):
    id = add_lesson(me, "Pin it", error=IMPORT).id
    asking_for_a_lesson(local, "billing", "Fix it", [], [IMPORT])
    lessons.retire_lesson(me, id)
    assert "Pin it" not in lesson_news(local, local.state(), "billing")


@pytest.mark.slow
def test_a_failed_check_brings_its_lesson_to_the_person_and_to_an_agent(machine, home, me, forge):
    add_lesson(me, "Pin Werkzeug below 3", error=f"Traceback (most recent call last):\n  File x\n{IMPORT}")
    change = Change(machine, forge, ui=[])
    change.edit("ui")
    (pull,) = change.pr().repos
    forge.run("ui", pull.head_sha, {"test": "failed"}, log=IMPORT)
    assert "Pin Werkzeug" in machine.poly("ci", "-s", change.local.id, code=1).stdout
    assert "Pin Werkzeug" in Tools(home, change.local)("ci_log", repo="ui")


@pytest.mark.slow
def test_a_rollout_brings_the_lessons_of_its_release_and_leaves_one_for_the_next_break(machine, org, me):
    add_lesson(me, "It needs a newer browser", package="ui@2")
    add_lesson(me, "It has no themes", package="ui@1")
    mend = {"run": "sed -i.bak s/old_/new_/ *.js && rm *.bak"}
    agent = ScriptedAgent(machine, rule(mend, "Lesson: Use the new_ names"))

    table = Fleet(machine, org, a="old_render").start()

    [prompt] = agent.prompts()
    assert (states(table), "newer browser" in prompt.context, "themes" in prompt.context) == (
        {"a": "ready"},
        True,
        False,
    )
    learnt = list_lessons(me)[-1]
    assert (learnt.text, learnt.error, learnt.package, learnt.version) == ("Use the new_ names", GONE, "ui", "2")
