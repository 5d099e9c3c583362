import pytest

from polyharness.base.errors import PolyError
from polyharness.base.text import estimate_tokens
from polyharness.memory import lesson_writing as lessons
from polyharness.memory.for_agents import count_reference
from polyharness.memory.lesson_writing import LessonAuthor
from polyharness.memory.lessons.advice import Adviser, record_brief
from polyharness.reports.stats import Offers, ReviewCounts, SessionGroup, Tokens, gather_stats
from polyharness.review.progress import changed_files, mark_reviewed
from polyharness.session.events import Author
from polyharness.session.events.memory import MemoryRead
from polyharness.session.events.turns import TurnEnded, TurnStarted, Usage
from polyharness.session.local import new_id
from tests.support.org import write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


def take_turn(local, usage=None):
    turn = {"turn": new_id(), "repo": None, "agent": "claude"}
    local.record(TurnStarted(prompt="Go", **turn), TurnEnded(status="done", usage=usage, **turn))


def test_the_cost_of_reuse_stands_beside_what_came_of_it(machine, home, org):
    url = org.add("api")
    reusing, plain, unreported, _idle = (open_session(machine, url, intent="Handle Stripe webhooks") for _ in range(4))
    right, wrong = (lessons.add_lesson(LessonAuthor(home), f"Stripe webhooks come {how}") for how in ("twice", "never"))
    advice = Adviser.of(reusing, reusing.state(), None).on_task("", 400)
    for _ in range(2):
        record_brief(reusing, None, "x" * 3500, advice)
    reusing.record(
        MemoryRead(tool="search_sessions", query="q", tokens=70, offered=["a", "b", "c"]),
        MemoryRead(tool="search_sessions", query="a", tokens=30, opened=["a"]),
    )
    count_reference(reusing, Author(person="dev", agent="claude"), "read_trace", plain, "x" * 70)
    lessons.confirm_lesson(LessonAuthor(home, reusing), right.id)
    lessons.correct_lesson(LessonAuthor(home), wrong.id, "Stripe webhooks come late")
    take_turn(reusing, Usage(input_tokens=900, output_tokens=100, usd=0.5))
    take_turn(plain, Usage(input_tokens=400))
    take_turn(unreported)

    stats, spent = gather_stats(home), 2 * estimate_tokens(advice.text)
    assert (stats.sessions, stats.tokens) == (
        3,
        Tokens(briefs=2000 - spent, searches=100, references=20, lessons=spent),
    )
    assert stats.offered == Offers(hits=3, hits_used=1, lessons=2, lessons_confirmed=1, lessons_corrected=1)
    assert (stats.with_reuse, stats.without_reuse) == (SessionGroup(1, 1, 1000, 0.5), SessionGroup(2, 1, 400, None))


def test_a_review_mark_clears_when_its_file_changes(machine, home, org):
    local = open_session(machine, org.add("api", {"old.py": "x", "same.py": "x"}))
    take_turn(local)
    checkout = local.workspace / "api"
    write(checkout, {"src/a.py": "a", "src/b.py": "b", "c.py": "c", "old.py": None})
    mark_reviewed(local, [checkout / "src", checkout / "old.py"])
    write(checkout, {"src/b.py": "changed"})
    assert [file.path for file in changed_files(local, local.state()) if file.reviewed_by] == ["old.py", "src/a.py"]
    assert gather_stats(home).review == ReviewCounts(changed_files=4, reviewed_files=2)
    with pytest.raises(PolyError, match="changed nothing"):
        mark_reviewed(local, [checkout / "same.py"])
