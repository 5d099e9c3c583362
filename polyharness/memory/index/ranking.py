"""From a query to the best documents, or to none when even the best is weak."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from polyharness.config.memory import SearchSettings
from polyharness.memory.embedding import Model
from polyharness.memory.index.filters import Filters
from polyharness.memory.index.reader import IndexEntry, IndexReader
from polyharness.memory.index.vectors import row_of
from polyharness.memory.words import is_mostly_latin, terms

_MEANING = 0.7
"""The share of a score that the model decides. Keywords decide the rest."""
_AGREEMENT = 0.1
"""The most that a document gains when the other good matches are in its repos."""
_NEARBY = 0.1
"""The most that it gains when it touches the repos at hand."""
_FOLLOWERS = 0.75
"""Once one match is strong enough, others need only this share of the threshold."""
_CANDIDATES = 1000
_SHORTLIST = 50
_VOTERS = 10
_JUDGES = 5
_LONGEST_QUERY = 20_000
_MOST_TERMS = 48
_USUAL_TERMS = 8
_SMALLEST_CORPUS = 1000
_LARGEST_CORPUS = 8000
"""Chance matches were not measured in a larger one."""
_CHANCE = 0.08
"""The share by which the best match of an unrelated query grows, for each e-fold of the documents searched."""


@dataclass(frozen=True)
class Query:
    text: str
    limit: int = 10
    filters: Filters = field(default_factory=Filters)
    nearby: Mapping[str, float] = field(default_factory=dict)
    """Repos at hand, each with a closeness up to 1."""
    abstain: bool = True
    each_strong: bool = False
    """For what is offered unasked: a match does not get in on the strength of another."""


@dataclass(frozen=True)
class RankedEntry:
    entry: IndexEntry
    score: float
    """Orders the matches of one query."""
    strength: float
    """Can be compared between queries."""
    snippet: str


@dataclass
class _Candidate:
    number: int
    row: int
    """Its best passage."""
    keywords: float = 0
    cosine: float = 0
    coverage: float = 0
    bonus: float = 0

    @property
    def meaning(self) -> float:
        # Traces have no vectors and the model does not know rare names, so holding the whole query counts too.
        return max(self.cosine, self.coverage**2 / 2)

    def score(self, share: float) -> float:
        return share * self.meaning + (1 - share) * self.keywords + self.bonus

    def strength(self, share: float) -> float:
        return share * self.meaning + (1 - share) * self.coverage


def rank(index: IndexReader, query: Query, model: Model | None, settings: SearchSettings) -> list[RankedEntry]:
    text = query.text[:_LONGEST_QUERY]
    if not (weights := _weigh(index, terms(text))):
        return []
    # The model knows English. To it, any two texts in another script look alike.
    vector = model.embed(text) if model and is_mostly_latin(text) else None
    share, threshold = (_MEANING, settings.min_strength) if vector else (0, settings.min_coverage)

    candidates = _gather(index, list(weights), vector, query)
    candidates = _best(candidates, share, max(_SHORTLIST, 2 * query.limit))
    _measure_coverage(index, candidates, weights)
    _favour_repos(index, _best(candidates, share), query.nearby)
    candidates = _best(candidates, share)
    if query.abstain:
        searched = index.count(query.filters, most=_LARGEST_CORPUS)
        threshold *= 1 + _CHANCE * math.log(max(1, searched / _SMALLEST_CORPUS))
        if not vector:  # No match holds much of a long text, such as a stack trace.
            threshold /= math.sqrt(max(1, len(weights) / _USUAL_TERMS))
        if all(candidate.strength(share) < threshold for candidate in candidates[:_JUDGES]):
            return []
        threshold *= 1 if query.each_strong else _FOLLOWERS
        candidates = [candidate for candidate in candidates if candidate.strength(share) >= threshold]

    matches: dict[str, RankedEntry] = {}
    for candidate in candidates:
        if len(matches) == query.limit:
            break
        if (
            not index.is_superseded(candidate.number)
            and (entry := index.entry(candidate.number)).document.key not in matches
        ):
            snippet = index.snippet(candidate.row, list(weights))
            matches[entry.document.key] = RankedEntry(entry, candidate.score(share), candidate.strength(share), snippet)
    return list(matches.values())


def _weigh(index: IndexReader, words: Sequence[str]) -> dict[str, float]:
    """Rare terms weigh more. A few documents say little about what is rare, so a small index is taken as larger."""
    size = max(index.passage_count(), _SMALLEST_CORPUS)
    # A pasted trace says most at its two ends.
    ends = [*words[: 2 * _MOST_TERMS], *words[2 * _MOST_TERMS :][-2 * _MOST_TERMS :]]
    counts = {word: index.frequency(word) for word in ends}
    telling = sorted(counts, key=lambda word: (not counts[word], counts[word]))[:_MOST_TERMS]
    return {word: math.log((size + 1) / (counts[word] + 0.5)) for word in telling}


def _gather(index: IndexReader, words: Sequence[str], vector: bytes | None, query: Query) -> list[_Candidate]:
    count = max(_CANDIDATES, 4 * min(query.limit, index.size()))
    by_keywords = index.by_keywords(words, query.filters, count=count)
    best = max((score for score, _ in by_keywords.values()), default=1)
    found = {number: _Candidate(number, row, keywords=score / best) for number, (score, row) in by_keywords.items()}
    if vector:
        for number, (cosine, row) in index.by_meaning(vector, query.filters, count=count, also=list(found)).items():
            found.setdefault(number, _Candidate(number, row)).cosine = cosine
    return list(found.values())


def _best(candidates: Sequence[_Candidate], share: float, count: int | None = None) -> list[_Candidate]:
    """A cut keeps the best keyword matches in any case: their coverage, which may lift them, is not yet known."""
    ranked = sorted(candidates, key=lambda candidate: (-candidate.score(share), candidate.number))
    if count is None:
        return ranked
    return ranked[:count] + sorted(ranked[count:], key=lambda candidate: -candidate.keywords)[:_VOTERS]


def _measure_coverage(index: IndexReader, candidates: Sequence[_Candidate], weights: Mapping[str, float]) -> None:
    """The weighted share of the query's terms that are in a document's first passage or its best one."""
    rows = {candidate.number: {candidate.row, row_of(candidate.number, 0)} for candidate in candidates}
    every_row, total = set().union(*rows.values()), sum(weights.values())
    for word, weight in weights.items():
        holding = index.holding(word, every_row)
        for candidate in candidates:
            if rows[candidate.number] & holding:
                candidate.coverage += weight / total


def _favour_repos(index: IndexReader, ranked: Sequence[_Candidate], nearby: Mapping[str, float]) -> None:
    repos = index.repos_of(candidate.number for candidate in ranked)
    votes = Counter(repo for candidate in ranked[:_VOTERS] for repo in repos[candidate.number])
    closeness: dict[str, float] = {}
    for repo, value in nearby.items():  # By its last part, since a hosted `acme/ui` is indexed as `ui` from a clone.
        closeness[_last_part(repo)] = max(value, closeness.get(_last_part(repo), 0))
    for candidate in ranked:
        own = repos[candidate.number]
        candidate.bonus = _AGREEMENT * max((votes[repo] for repo in own), default=0) / _VOTERS
        candidate.bonus += _NEARBY * max((closeness.get(_last_part(repo), 0) for repo in own), default=0)


def _last_part(repo: str) -> str:
    return repo.casefold().rpartition("/")[2]
