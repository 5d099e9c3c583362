"""What format 1 wrote must open in every later version. Never change these fixtures."""

import shutil
from pathlib import Path

from polyharness.memory.lesson_views import list_lessons
from polyharness.memory.lesson_writing import LessonAuthor
from polyharness.memory.search import search

FIXTURES = Path(__file__).parents[2] / "fixtures/memory/format-1"


def test_imports_and_lessons_of_format_1(home):
    shutil.copytree(FIXTURES, home.data, dirs_exist_ok=True)
    [record] = search(home, "gateway").results
    assert (record.id, record.repos, record.snippet) == ("PAY-12", ["acme/api"], "The gateway drops one in ten.")
    [conversation] = search(home, "vacuum").results
    assert (conversation.title, conversation.agents) == ("Why is the queue slow?", ["claude"])
    [lesson] = list_lessons(LessonAuthor(home))
    assert (lesson.text, lesson.version, lesson.confirmations) == ("Stripe webhooks arrive out of order", "7", 1)
