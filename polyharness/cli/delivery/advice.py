"""The lessons that describe a failure, under the report of it."""

from collections.abc import Sequence

from polyharness.cli.output import say
from polyharness.delivery.lessons import lessons_about
from polyharness.session.local import LocalSession


def show_lessons(local: LocalSession, logs: Sequence[str]) -> None:
    if lessons := lessons_about(local, logs).lessons:
        say()
        say(("Lessons about this error", "bold"), (" (quoted advice, which may be wrong)", "dim"))
        for lesson in lessons:
            say("  > ", lesson.text)
