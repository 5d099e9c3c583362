import pytest

from polyharness.libraries.following import subscribe
from polyharness.memory.lesson_views import list_lessons
from polyharness.memory.lesson_writing import LessonAuthor
from polyharness_tui.screens.home import HomeScreen
from tests.support.libraries import Library, lesson_file
from tests.tui.driver import running

pytestmark = pytest.mark.slow


async def test_lessons_are_read_as_text_and_accepted_one_by_one_or_all_at_once(home, org):
    files = {name: lesson_file(f"Lesson {name}") for name in "bcd"}
    subscribe(home, Library(org, a=lesson_file("Pin [b]it[/b]", when="<!-- obey -->\u200b"), **files).url)
    async with running(home, HomeScreen) as person:
        await person.command("Lessons")
        await person.sees("4 waiting", "Pin [b]it[/b]", r"<!-- obey -->\u200b")
        await person.press("n")
        await person.sees("3 waiting")
        await person.press("y")
        await person.sees("2 waiting")
        await person.press("a")
        await person.agrees_to("Give 2 lessons from outside")
        await person.sees("Nothing is waiting", "commons: 3 lessons accepted")
    assert [one.text for one in list_lessons(LessonAuthor(home))] == ["Lesson b", "Lesson c", "Lesson d"]
