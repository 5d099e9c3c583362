"""Exactly what publishing a lesson would send to a library. Nothing is sent from here."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.base.text import decode, shorten
from polyharness.config import load_config
from polyharness.libraries.contents import FOLDER, LARGEST_FILE, is_lesson, require_format
from polyharness.libraries.following import fetched, find_library
from polyharness.libraries.lesson_file import BrokenLessonError, LessonFile, Remark, one_line, parse, render
from polyharness.libraries.private_names import NameFilter, PrivateName, names_known_here
from polyharness.memory.document import derived_id
from polyharness.memory.lesson_writing import LessonAuthor, find_lesson
from polyharness.memory.lessons.accepted import Wording, subscriptions
from polyharness.memory.lessons.book import Lesson
from polyharness.memory.lessons.catalogue import PUBLISHED_AS
from polyharness.memory.words import terms
from polyharness.redaction import REDACTED, Redactor
from polyharness.repos.address import Address, looks_like_address
from polyharness.repos.git_tree import GitTree
from polyharness.session.local import current_person, short_id

Kind = Literal["lesson", "correction", "retirement", "confirmation"]

_VERBS: dict[Kind, str] = {"lesson": "Add", "correction": "Correct", "retirement": "Retire", "confirmation": "Confirm"}


@dataclass(frozen=True)
class LessonProposal:
    lesson: str
    kind: Kind
    url: str
    base: str
    """The library's default branch."""
    commit: str
    """Where that stood."""
    branch: str
    author: str
    title: str
    """Of the commit and the pull request, which say nothing else."""
    path: str
    text: str
    before: str | None
    """The file as the library has it."""
    names: list[PrivateName]


def propose(
    home: Home, id: str, to: str | None = None, *, keep: Collection[str] = (), hide: Collection[str] = ()
) -> LessonProposal:
    """Whatever the library lacks: the lesson, or its retirement, its correction or the person's confirmation."""
    lesson = find_lesson(LessonAuthor(home), id)
    address = _destination(home, lesson, to)
    with fetched(home, address) as (mirror, commit), GitTree(mirror.git, commit) as tree:
        sizes, base = {path: blob.size for path, blob in tree.blobs.items()}, mirror.default_branch()
        require_format(sizes, tree.read, address.url)
        ending = f"{lesson.id[:PUBLISHED_AS]}.md"
        own = (path for path in sorted(sizes) if is_lesson(path) and path.endswith(ending))
        path = lesson.place.path if lesson.place else next(own, None)
        content = tree.read(path) if path in sizes and path and sizes[path] <= LARGEST_FILE else None
    theirs = _parsed(path, content) if path else None
    before = decode(content) if content else None
    names = NameFilter(names_known_here(home, load_config(home), lesson), keep, hide, before or "")
    kind, file = _Draft(lesson, names, Redactor.for_machine(home)).change_to(theirs)
    text = render(file)
    _parsed("The lesson", text.encode())
    return LessonProposal(
        lesson=lesson.id,
        kind=kind,
        url=address.url,
        base=base,
        commit=commit,
        branch=f"lesson-{derived_id(lesson.id, current_person(), before or '')[:10]}",
        author=current_person(),
        title=f"{_VERBS[kind]} a lesson: {shorten(file.wording.text, 60)}",
        path=path or f"{FOLDER}/{_slug(file.wording.text)}-{ending}",
        text=text,
        before=before,
        names=sorted(names.found.values(), key=lambda name: (not name.is_taken_out, name.kind, name.name)),
    )


@dataclass(frozen=True)
class _Draft:
    lesson: Lesson
    names: NameFilter
    redactor: Redactor

    def change_to(self, theirs: LessonFile | None) -> tuple[Kind, LessonFile]:
        lesson, short = self.lesson, short_id(self.lesson.id)
        if theirs is None:
            if lesson.is_retired:
                raise PolyError(
                    "That lesson is retired, and the library never had it.", hint="Close any pull request for it."
                )
            agent = f"with {lesson.current.author.agent}" if lesson.current.author.agent else None
            origin = ", ".join(filter(None, (_me(), agent, f"{lesson.current.at:%Y-%m-%d}")))
            return "lesson", LessonFile(self._wording(origin))
        if theirs.retired is not None:
            raise PolyError(
                "The library has retired that lesson.", hint="If part of it is still true, add that as a new lesson."
            )
        if lesson.is_retired:
            reason = next((record.reason for record in reversed(lesson.history) if record.kind == "retired"), None)
            return "retirement", replace(theirs, retired=str(self._remark(reason)))
        if lesson.place and lesson.place.accepted.wordings[-1].fingerprint != theirs.wording.fingerprint:
            raise PolyError(
                "The library has reworded that lesson.", hint="Run `poly sync` and `poly lesson accept` first."
            )
        if correction := self._correction(theirs):
            return "correction", correction
        mine = [record for record in lesson.confirming if record.author.person == current_person()]
        # Its author's word is the lesson itself, and would count twice.
        if mine and _me() not in (*theirs.confirmed_by, theirs.wording.origin.partition(",")[0]):
            return "confirmation", replace(theirs, confirmations=(*theirs.confirmations, self._remark(mine[-1].reason)))
        hint = f"First run `poly lesson correct {short}`, `retire` or `confirm`. You cannot confirm your own lesson."
        raise PolyError("There is nothing new to publish about that lesson.", hint=hint)

    def _correction(self, theirs: LessonFile) -> LessonFile | None:
        """None unless this machine has one that the library has never had."""
        if self.lesson.is_in_the_librarys_words or not self.lesson.corrections:
            return None
        origin = theirs.wording.origin.partition("; corrected by ")[0]
        wording = self._wording(f"{origin}; corrected by {_me()}")
        is_same = wording.model_copy(update={"origin": theirs.wording.origin}) == theirs.wording
        is_overtaken = not self.lesson.place and any(one.text == _it_said(wording) for one in theirs.corrections)
        if is_same or (is_overtaken and wording.text != theirs.wording.text):
            return None
        return LessonFile(wording, corrections=(*theirs.corrections, Remark(_today(), _me(), _it_said(theirs.wording))))

    def _wording(self, origin: str) -> Wording:
        finding = self.lesson.finding
        package = self._cleaned(finding.package)
        is_named = package == finding.package  # A package with its name taken out would match nothing.
        return Wording(
            text=self._cleaned(finding.text) or "",
            when=self._cleaned(finding.when),
            error=self._cleaned(finding.error),
            evidence=self._cleaned(finding.evidence),
            package=package if is_named else None,
            version=self._cleaned(finding.version) if is_named else None,
            origin=origin,
        )

    def _remark(self, text: str | None) -> Remark:
        return Remark(_today(), _me(), self._cleaned(text) or "")

    def _cleaned(self, text: str | None) -> str | None:
        """Where a secret was redacted, the words around it may still say too much."""
        if not text:
            return None
        if REDACTED in text or self.redactor.secrets_in(text):
            hint = f"Nothing was sent. Reword it without the secret: `poly lesson correct {short_id(self.lesson.id)}`."
            raise PolyError(
                f"That lesson has a secret, or had one: {shorten(self.redactor.redact(text), 200)}", hint=hint
            )
        return self.names.apply(one_line(text))


def _destination(home: Home, lesson: Lesson, to: str | None) -> Address:
    if to is None:
        known = [lesson.place.library] if lesson.place else subscriptions(home, load_config(home))
        if len(known) != 1:
            raise UsageError("Which library is it for?", hint="Name it with --to URL.")
        return known[0].address
    is_address = looks_like_address(to) or Path(to).exists()
    address = Address.parse(to) if is_address else find_library(home, to).address
    if lesson.place and lesson.place.library.address.identity != address.identity:
        raise PolyError(f"That lesson belongs to the library {lesson.place.library.label}.", hint="Leave out --to.")
    return address


def _parsed(path: str, content: bytes | None) -> LessonFile:
    if content is None:
        raise PolyError(f"The library no longer has {path}, or it is too large.", hint="Run `poly sync`.")
    try:
        return parse(content)
    except BrokenLessonError as error:
        raise PolyError(f"{path} {error}.", hint="Fix that, and publish it again.") from error


def _it_said(wording: Wording) -> str:
    return f'It said "{wording.text}"'


def _slug(text: str) -> str:
    words = (word for word in terms(re.sub(r"<\w+>", "", text.lower())) if word.isascii())
    return "-".join(list(words)[:6])[:50].strip("-") or "lesson"


def _me() -> str:
    return one_line(re.sub("[,:]", "", current_person().partition(" <")[0]))


def _today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"
