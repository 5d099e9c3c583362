"""What waits in the libraries, and the person's decision on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from polyharness.base import progress
from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.libraries.contents import contents_at
from polyharness.libraries.following import find_library, let_in, prepare_lessons, waiting_in
from polyharness.memory.lessons.accepted import Subscription, Wording, subscriptions
from polyharness.repos.mirrors import held_mirror

_DECISION = "review what a library offers, before it reaches any agent"


@dataclass(frozen=True)
class WaitingLesson:
    id: str
    library: str
    """Its name in config."""
    commit: str
    path: str
    change: Literal["new", "reworded", "restored", "declined"]
    wording: Wording
    before: Wording | None
    """What agents are given until this is accepted."""
    confirmed_by: list[str]
    corrections: int

    def lines(self) -> Iterator[tuple[str, str, str]]:
        """All that would reach an agent: `+`, `-` or a space, a field's name, and its text."""
        old, new = self.before.fields() if self.before else {}, self.wording.fields()
        for name, text in new.items():
            is_changed = bool(self.before) and old[name] != text
            yield from [("-", name, old[name])] if is_changed and old[name] else []
            yield from [("+" if is_changed else " ", name, text)] if text else []


def waiting_lessons(home: Home, library: str | None = None, *, declined: bool = False) -> list[WaitingLesson]:
    """As of the last fetch. A library that config pins has none."""
    require_person(_DECISION)
    libraries = [find_library(home, library)] if library else subscriptions(home, load_config(home))
    found: list[WaitingLesson] = []
    for one in (one for one in libraries if not one.pin):
        try:
            found += _waiting(one, declined)
        except PolyError as error:
            progress.notice(f"{error.message} {error.hint or ''}")
    return found


def choose_waiting(waiting: Sequence[WaitingLesson], ids: Sequence[str]) -> list[WaitingLesson]:
    chosen = {}
    for id in ids:
        found = [one for one in waiting if id.strip() and one.id.startswith(id.strip().lower())]
        if not found:
            raise PolyError(
                f"No lesson {id} is waiting.", hint="`poly lesson accept --dry-run` lists the waiting lessons."
            )
        if len(found) > 1:
            raise PolyError(
                f"{id} matches more than one lesson.", hint=f"Use one of: {', '.join(one.id for one in found[:5])}."
            )
        chosen[found[0].id] = found[0]
    return list(chosen.values())


def decide(home: Home, *, accept: Sequence[WaitingLesson] = (), decline: Sequence[WaitingLesson] = ()) -> None:
    """On exactly the words that were shown. One that is declined comes up again only if it is reworded."""
    require_person(_DECISION)
    for name, commit in dict.fromkeys((one.library, one.commit) for one in (*accept, *decline)):
        library = find_library(home, name)
        yes, no = ([one for one in some if one.library == name] for some in (accept, decline))
        with held_mirror(home, library.address):
            if (accepted := library.load()).fetched != commit:  # One of them may have been retired.
                raise PolyError(f"{library.label} was fetched again in the meantime.", hint="Review its lessons again.")
            for one in yes:
                let_in(accepted, one.path, one.wording, one.confirmed_by, one.corrections)
            accepted.declined |= {one.path: one.wording.fingerprint for one in no}
            accepted.waiting = max(accepted.waiting - sum(one.change != "declined" for one in (*yes, *no)), 0)
            accepted.pinned = commit if yes else accepted.pinned
            library.save(accepted)
    if accept:
        prepare_lessons(home)


def _waiting(library: Subscription, with_declined: bool) -> list[WaitingLesson]:
    with held_mirror(library.home, library.address) as mirror:
        accepted = library.load()
        if not (commit := accepted.fetched):
            raise PolyError(f"{library.label} has not been fetched yet.", hint="Run `poly sync`.")
        if not (accepted.waiting or (with_declined and accepted.declined)):
            return []
        if not (mirror.exists() and mirror.git.commit_of(commit)):
            mirror.refresh()  # The cache was deleted.
            if not mirror.git.commit_of(commit):
                raise PolyError(f"The history of {library.label} was rewritten.", hint="Run `poly sync`.")
        contents = contents_at(mirror.git, commit, library.label, first=accepted.lessons)
    found = []
    for path in waiting_in(accepted.model_copy(update={"declined": {}}) if with_declined else accepted, contents):
        file, own = contents.lessons[path], accepted.lessons.get(path)
        is_declined = accepted.declined.get(path) == file.wording.fingerprint
        found.append(
            WaitingLesson(
                id=library.lesson_id(path),
                library=library.name,
                commit=commit,
                path=path,
                change="declined"
                if is_declined
                else "new"
                if not own
                else "restored"
                if own.is_retired
                else "reworded",
                wording=file.wording,
                before=own.wordings[-1].as_worded() if own and not own.is_retired else None,
                confirmed_by=file.confirmed_by,
                corrections=len(file.corrections),
            )
        )
    return found
