"""The lessons that some agents may be given, in an index of their own. A brief reads only those that match.

A task is matched by its words, and among a few hundred lessons by its meaning too.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from polyharness.base.home import Cached, Home
from polyharness.config import Config
from polyharness.memory.document import derived_id
from polyharness.memory.embedding import Model, load_model
from polyharness.memory.index.database import use_index
from polyharness.memory.index.filters import Filters
from polyharness.memory.index.reader import IndexEntry, IndexReader
from polyharness.memory.index.vectors import row_of
from polyharness.memory.index.writer import IndexWriter
from polyharness.memory.lessons.book import LESSONS, Lesson, document_of, lessons_stamp, read_lessons
from polyharness.memory.lessons.records import Finding
from polyharness.memory.lessons.symptoms import describes, error_lines
from polyharness.memory.words import is_mostly_latin, is_vague, terms, whole_subject_words
from polyharness.session.events.base import Record

Result = TypeVar("Result")

PUBLISHED_AS = 8
"""How much of a lesson's id ends the name of its file in a library."""

MOST_BY_MEANING = 500
"""The model takes about a second for each hundred, and a brief may have to wait for that."""

_CANDIDATES = 20
_ALIKE = 0.5
"""The cosine from which a lesson needs no word of the task."""
_UNLIKE = 0.3
"""The cosine below which the words that it shares with a short task are chance."""
_MOST_WORDS = 60
_SMALLEST_CORPUS = 10_000
_RARE_ENOUGH = 0.55
"""Towards its share of a sentence, a word counts in full from this weight on: about one lesson in 200 has it."""
_ENOUGH = ((0.75, 1.1), (0.45, 1.45), (0.3, 2.1))
"""Pairs of the share of a sentence that a lesson must hold, and how many rare words' worth that must be."""
_AMONG_SENTENCES = 0.5
"""How much more a sentence of a longer task needs, since each is another chance of a false match."""
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")


class Card(Record):
    """All that is needed to offer a lesson."""

    id: str
    version: str
    finding: Finding
    author: str
    confirmations: int = 0
    is_confirmed_here: bool = False
    library: str | None = None
    is_in_the_librarys_words: bool = False
    is_reworded: bool = False


class Catalogue:
    def __init__(self, index: IndexReader, model: Model | None) -> None:
        self._index, self._model = index, model

    def card(self, id: str) -> Card | None:
        return next(map(_card_in, self._index.with_id(id)), None)

    def about_package(self, package: str) -> list[Card]:
        cards = map(_card_in, self._index.with_mark(_package_mark(package)))
        return sorted(cards, key=lambda card: -card.confirmations)

    def about_failure(self, log: str) -> list[Card]:
        """Those that describe an error in `log`, the most often confirmed first."""
        found: dict[int, object] = {}
        for words in filter(None, map(terms, error_lines(log))):
            found |= self._index.by_keywords(words[:_MOST_WORDS], Filters(), count=_CANDIDATES)
        cards = (_card_in(self._index.entry(number)) for number in found)
        return sorted((card for card in cards if describes(card.finding, log)), key=lambda card: -card.confirmations)

    def about_tasks(self, tasks: Iterable[str]) -> list[Card]:
        """Best first. A text with no subject, such as "fix the tests", matches none."""
        matches = [match for task in dict.fromkeys(tasks) for match in self._matches(task).items()]
        numbers = dict.fromkeys(number for number, _ in sorted(matches, key=lambda match: (-match[1], match[0])))
        return [_card_in(self._index.entry(number)) for number in numbers]

    def _matches(self, task: str) -> dict[int, float]:
        """Each with its strength. A quoted line, as of a log or a diff, is no part of what is asked."""
        sentences = [one for one in _SENTENCE_END.split(task) if one.strip() and one[0] != ">"]
        if is_vague(asked := " ".join(sentences)):
            return {}
        found = {number: weight for weight, number in sorted(self._by_words(sentences))}
        if not (self._model and is_mostly_latin(asked)):  # To the model, any two texts in another script look alike.
            return found
        nearest = self._index.by_meaning(self._model.embed(asked), Filters(), count=_CANDIDATES, also=found)
        for number, (cosine, _) in nearest.items():
            if cosine >= _ALIKE:
                found[number] = found.get(number, 0) + cosine
            elif cosine < _UNLIKE and len(sentences) == 1:  # A lesson may be about only one sentence of several.
                found.pop(number, None)
        return found

    def _by_words(self, texts: Iterable[str]) -> Iterator[tuple[float, int]]:
        sentences = list(map(whole_subject_words, texts))
        if not (words := list(dict.fromkeys(word for sentence in sentences for word in sentence))[:_MOST_WORDS]):
            return
        weights = self._weigh(words)
        rows = {row_of(number, 0): number for number in self._index.by_keywords(words, Filters(), count=_CANDIDATES)}
        held: defaultdict[int, set[str]] = defaultdict(set)
        for word in words:
            for row in self._index.holding(word, rows):
                held[rows[row]].add(word)
        extra = _AMONG_SENTENCES * (len(sentences) > 2)
        for sentence in filter(None, sentences):
            parts = {word: min(weights.get(word, 1), _RARE_ENOUGH) for word in sentence}
            for number, shared in held.items():
                weight, part = (
                    sum(values[word] for word in shared.intersection(sentence)) for values in (weights, parts)
                )
                if any(part >= share * sum(parts.values()) and weight >= least + extra for share, least in _ENOUGH):
                    yield weight, number

    def _weigh(self, words: Sequence[str]) -> dict[str, float]:
        """1 for a word that no lesson has. That holds at any size, so chance matches do not grow with the library."""
        size = max(self._index.size(), _SMALLEST_CORPUS) + 1
        rarity = {word: math.log(size / (self._index.frequency(word) + 0.5)) for word in words}
        return {word: max(value, 0) / math.log(2 * size) for word, value in rarity.items()}


def use_catalogue(
    home: Home,
    config: Config,
    audiences: Sequence[str],
    read: Callable[[Catalogue], list[Result]],
    *,
    by_meaning: bool = False,
) -> list[Result]:
    """Empty if those audiences and the libraries have no lesson. `by_meaning` is for tasks, and loads the model."""
    if (stamp := lessons_stamp(home, config, audiences)) is None:
        return []

    model = None

    def update(index: IndexWriter) -> None:
        nonlocal model
        if index.collections().get(LESSONS) != stamp:
            _refresh(index, _offerable(read_lessons(home, config, audiences)))
            index.set_stamp(LESSONS, stamp)
        if by_meaning and 0 < index.size() <= MOST_BY_MEANING and (model := load_model(home, config.search)):
            index.embed(model)

    file = home.cached(Cached.MEMORY) / f"lessons-{derived_id(*sorted(audiences))}.sqlite"
    return use_index(file, update, lambda index: read(Catalogue(index, model)))


def _offerable(lessons: Mapping[str, Lesson]) -> list[Lesson]:
    """One's own lesson that comes back from a library is offered once: as whichever was corrected more often."""
    own = {id[:PUBLISHED_AS]: lesson for id, lesson in lessons.items() if not lesson.place}
    doubles = set()
    for lesson in lessons.values():
        if lesson.place and (twin := own.get(lesson.place.path.removesuffix(".md")[-PUBLISHED_AS:])):
            doubles.add(twin.id if lesson.place.accepted.corrections > twin.corrections else lesson.id)
    return [lesson for id, lesson in lessons.items() if id not in doubles and not lesson.is_retired]


def _refresh(index: IndexWriter, lessons: Iterable[Lesson]) -> None:
    gone = index.stamps(LESSONS)
    for lesson in lessons:
        card = _card_of(lesson)
        stamp = f"{card.version} {card.confirmations} {card.is_confirmed_here} {card.is_reworded}"
        if gone.pop(lesson.id, None) != stamp:
            marks = [_package_mark(package)] if (package := lesson.finding.package) else []
            document = document_of(lesson).model_copy(update={"marks": marks, "card": card})
            index.put(LESSONS, document, stamp=stamp, audience=lesson.audience)
    index.remove(LESSONS, gone)


def _card_of(lesson: Lesson) -> Card:
    place, is_theirs = lesson.place, lesson.is_in_the_librarys_words
    return Card(
        id=lesson.id,
        version=lesson.current.id,
        finding=lesson.finding,
        author=str(lesson.current.author),
        confirmations=lesson.confirmations,
        is_confirmed_here=bool(lesson.confirming),
        library=place.library.label if place else None,
        is_in_the_librarys_words=is_theirs,
        is_reworded=bool(place and is_theirs and place.accepted.is_reworded),
    )


def _card_in(entry: IndexEntry) -> Card:
    return Card.model_validate((entry.document.model_extra or {}).get("card"))


def _package_mark(package: str) -> str:
    return f"package {re.sub(r'[-_.]+', '-', package.casefold())}"
