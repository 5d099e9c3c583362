"""Subscribing to libraries, and fetching them. A fetch can take a lesson away from agents, and never gives them one."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from polyharness.base import progress
from polyharness.base.actor import agent_variable, require_person
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.config import load_config, set_config_value
from polyharness.config.team import load_accepted
from polyharness.git import Git
from polyharness.libraries.contents import Contents, contents_at
from polyharness.memory.audience import audiences_for_agents
from polyharness.memory.lessons.accepted import (
    AcceptedLesson,
    AcceptedLibrary,
    AcceptedWording,
    Subscription,
    Wording,
    subscriptions,
)
from polyharness.memory.lessons.catalogue import use_catalogue
from polyharness.repos.address import Address, looks_like_address
from polyharness.repos.mirrors import Mirror, held_mirror
from polyharness.session.state import free_name

_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class LibraryView:
    name: str
    url: str
    pinned: str | None
    """The commit from which lessons were last accepted."""
    is_pinned_by_config: bool
    fetched: str | None
    accepted: int
    waiting: int
    """New or reworded lessons. No agent gets them yet."""
    problems: list[str]
    retired: int = 0
    """By this fetch."""
    error: PolyError | None = None


def subscribe(home: Home, url: str) -> LibraryView:
    """None of its lessons is accepted yet."""
    require_person("subscribe to a library, whose lessons reach agents")
    config, wanted = load_config(home), Address.parse(url)
    known = next((one for one in subscriptions(home, config) if one.address.identity == wanted.identity), None)
    name = known.name if known else free_name(re.sub(r"[^\w-]+", "-", wanted.name).strip("-"), config.libraries)
    view = _fetch(Subscription(home, name, wanted))
    if known and known.pin:
        progress.notice(f"It was pinned to {known.pin[:10]} in config. From now on you accept its lessons yourself.")
    set_config_value(home, ("libraries", name), {"url": wanted.url})
    return view


def unsubscribe(home: Home, reference: str) -> Subscription:
    """Its lessons reach no more agents, and what was accepted is forgotten."""
    library = find_library(home, reference)
    set_config_value(home, ("libraries", library.name), None)
    if any(one.address.identity == library.address.identity for one in subscriptions(home, load_config(home))):
        whose = "Your team's config" if load_accepted(home) else "Another entry in your config"
        hint = "`poly lesson retire ID` hides one lesson from your agents, and `poly lesson off` hides all of them."
        raise PolyError(f"{whose} subscribes you to {library.label}.", hint=hint)
    library.file.unlink(missing_ok=True)
    return library


def find_library(home: Home, reference: str) -> Subscription:
    """By its name or its address."""
    libraries = subscriptions(home, load_config(home))
    named = [one for one in libraries if reference in (one.name, one.label)]
    if not named and (looks_like_address(reference) or "/" in reference or reference.endswith(".git")):
        named = [one for one in libraries if one.address.identity == Address.parse(reference).identity]
    if not named:
        hint = did_you_mean(
            reference, (one.name for one in libraries), otherwise="`poly lesson libraries` lists yours."
        )
        raise PolyError(f"You do not follow a library called {reference}.", hint=hint)
    return named[0]


def list_libraries(home: Home) -> list[LibraryView]:
    """As of the last fetch."""
    return [_last_known(library) for library in subscriptions(home, load_config(home))]


def fetch_libraries(home: Home) -> list[LibraryView]:
    """One that fails does not stop the rest."""
    views = []
    for library in subscriptions(home, load_config(home)):
        try:
            views.append(_fetch(library))
        except PolyError as error:
            stays = PolyError(
                error.message, hint=f"{error.hint or ''} The lessons that you accepted from it are kept.".lstrip()
            )
            views.append(replace(_last_known(library), error=stays))
    if views:
        prepare_lessons(home)
    return views


def prepare_lessons(home: Home) -> None:
    """So that the next brief does not have to wait for their index."""
    config = load_config(home)
    use_catalogue(home, config, audiences_for_agents(config, None), lambda catalogue: [], by_meaning=True)


@contextmanager
def fetched(home: Home, address: Address) -> Iterator[tuple[Mirror, str]]:
    """Its mirror, up to date, and the commit of its default branch. The block has that library to itself."""
    progress.step(f"Fetching from {address.url}")
    with held_mirror(home, address) as mirror:
        mirror.refresh()
        yield mirror, mirror.git.run("rev-parse", f"refs/heads/{mirror.default_branch()}")


def let_in(accepted: AcceptedLibrary, path: str, wording: Wording, confirmed_by: list[str], corrections: int) -> None:
    """Only here can `corrections` rise, since they let this wording take the place of the team's own."""
    new = AcceptedWording(**wording.model_dump(), time=time.time_ns() // 1000)
    lesson = accepted.lessons.setdefault(path, AcceptedLesson(wordings=[new]))
    if lesson.wordings[-1].fingerprint != wording.fingerprint:
        lesson.wordings.append(new)
    lesson.is_retired = lesson.is_reworded = False
    lesson.confirmed_by, lesson.corrections = confirmed_by, corrections
    accepted.declined.pop(path, None)


def waiting_in(accepted: AcceptedLibrary, contents: Contents) -> list[str]:
    """The paths of the lessons that the person has neither accepted nor declined as they now are."""

    def is_settled(path: str, wording: Wording) -> bool:
        own = accepted.lessons.get(path)
        in_force = own.wordings[-1].fingerprint if own and not own.is_retired else None
        return path in contents.retired or wording.fingerprint in (in_force, accepted.declined.get(path))

    return [path for path, file in contents.lessons.items() if not is_settled(path, file.wording)]


def _fetch(library: Subscription) -> LibraryView:
    with fetched(library.home, library.address) as (mirror, head):
        accepted = library.load()
        before, missing = _in_force(accepted), None
        if library.pin and library.pin != accepted.pinned:
            if mirror.find_commit(library.pin):
                _move_pin(accepted, contents_at(mirror.git, library.pin, library.label), library.pin)
            else:
                missing = PolyError(
                    f"The library {library.label} has no commit {library.pin[:10]}, to which config pins it.",
                    hint="If its history was rewritten, review it again and move the pin.",
                )
        if head != accepted.fetched or accepted != library.load():
            _follow(library, accepted, mirror.git, head)
            library.save(accepted)
    if missing:
        raise missing
    return replace(_view(library, accepted), retired=len(before - _in_force(accepted)))


def _move_pin(accepted: AcceptedLibrary, contents: Contents, pin: str) -> None:
    """Whoever wrote the pin into config has accepted all that the library held then."""
    for path in waiting_in(accepted, contents):
        file = contents.lessons[path]
        let_in(accepted, path, file.wording, file.confirmed_by, len(file.corrections))
    for path, lesson in accepted.lessons.items():
        lesson.is_retired |= path in contents.retired or path not in contents.paths
    accepted.pinned = accepted.fetched = pin


def _follow(library: Subscription, accepted: AcceptedLibrary, git: Git, head: str) -> None:
    """A file that a new commit deletes is retired. One that a rewritten history lacks is not known to be."""
    contents, last = contents_at(git, head, library.label, first=accepted.lessons), accepted.fetched or head
    is_rewritten = not git.is_ancestor(last, head)
    deleted = set() if is_rewritten or last == head else git.changes(last, head).keys() - contents.paths
    for path, lesson in accepted.lessons.items():
        lesson.is_retired |= path in contents.retired or path in deleted
        if file := contents.lessons.get(path):
            lesson.is_reworded = file.wording.fingerprint != lesson.wordings[-1].fingerprint
            if not lesson.is_reworded:
                lesson.confirmed_by = file.confirmed_by
    problems = [
        f"Its history was rewritten, and no longer contains {last[:10]}. The lessons that you accepted are kept."
    ] * is_rewritten
    if orphans := _in_force(accepted) - contents.paths:
        problems.append(
            f"It no longer has {plural(len(orphans), 'lesson')} that you accepted. Use `poly lesson retire` to stop "
            "using a lesson."
        )
    problems += contents.problems[:_MOST_PROBLEMS]
    if more := len(contents.problems[_MOST_PROBLEMS:]):
        problems.append(
            f"{plural(more, 'more file is', 'more files are')} broken. To list them all, run `poly lesson check` in "
            "a clone of the library."
        )
    accepted.fetched, accepted.waiting, accepted.problems = head, len(waiting_in(accepted, contents)), problems


def _in_force(accepted: AcceptedLibrary) -> set[str]:
    return {path for path, lesson in accepted.lessons.items() if not lesson.is_retired}


def _last_known(library: Subscription) -> LibraryView:
    try:
        return _view(library, library.load())
    except PolyError as error:
        return replace(_view(library, AcceptedLibrary()), error=error)


def _view(library: Subscription, accepted: AcceptedLibrary) -> LibraryView:
    problems = accepted.problems
    if problems and agent_variable():  # They name files, and a name is text that nobody has accepted.
        problems = ["It has problems, which `poly lesson libraries` shows to a person."]
    return LibraryView(
        name=library.name,
        url=library.address.url,
        pinned=accepted.pinned,
        is_pinned_by_config=library.pin is not None,
        fetched=accepted.fetched,
        accepted=len(_in_force(accepted)),
        waiting=accepted.waiting,
        problems=problems,
    )
