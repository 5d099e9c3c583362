"""Which repos does this work need?"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import plural, shorten
from polyharness.config import load_config
from polyharness.config.memory import SearchSettings
from polyharness.memory.embedding import Model, load_model
from polyharness.memory.index.ranking import Query, RankedEntry, rank
from polyharness.memory.nearby import is_same_repo
from polyharness.memory.recall import recall
from polyharness.memory.repo_contents import use_repo_index
from polyharness.memory.syncing import fetch_if_due
from polyharness.memory.words import is_vague, subject_words, terms
from polyharness.repos.known import known_repos
from polyharness.repos.team_graph import load_graph
from polyharness_graph import Graph

# What each kind of evidence adds to a score, at most.
_CONTENT = 0.5
_NAMED = 0.4
_PAST_WORK = 0.6
# What a repo gets of the score of a likely repo that it is tied to. A change flows down far more often than up.
_DOWNSTREAM = 0.5
_FURTHER_DOWNSTREAM = 0.4
_UPSTREAM = 0.2

_LIKELY = 0.7
"""Of the best score."""
_MOST_LIKELY = 3
_FAINTEST_CONTENT = 0.18
"""An intent often spans repos that each hold one part of it, so this is far below what search asks for."""
_CANDIDATES = 50
_MOST_SUGGESTED = 8
_SHARE_OF_BEST_SCORE = 0.35


@dataclass
class RankedRepo:
    name: str
    indexed: bool
    """False for a repo that only past work names."""
    score: float = 0
    reasons: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Evidence:
    repo: str
    weight: float
    reason: str


def rank_repos(home: Home, intent: str, *, limit: int | None = 10, download: bool = False) -> list[RankedRepo]:
    """Best first. A repo with no reason is left out, so the list can be empty."""
    if not intent.strip():
        raise UsageError("The query is empty.", hint="Say what the work is for, in your own words.")
    config = load_config(home)
    fetch_if_due(home, config)
    settings, graph = config.search, load_graph(home)
    model = load_model(home, settings, download=download)
    names = dict.fromkeys(graph.repo_names)
    ranked: dict[str, RankedRepo] = {}

    def add(evidence: Iterable[_Evidence]) -> list[RankedRepo]:
        for one in evidence:
            repo = ranked.setdefault(one.repo, RankedRepo(one.repo, indexed=one.repo in names))
            repo.score = round(repo.score + one.weight, 3)
            repo.reasons.append(one.reason)
        return sorted(ranked.values(), key=lambda repo: (-repo.score, repo.name))

    past = recall(home, lambda index: rank(index, Query(intent), model, settings), model=model)
    direct = add(
        (
            *_by_name(intent, names),
            *_by_content(home, graph, intent, model, settings),
            *_by_past_work([] if is_vague(intent) else past, names),
        )
    )
    likely = [repo for repo in direct[:_MOST_LIKELY] if repo.indexed and repo.score >= _LIKELY * direct[0].score]
    return add(_by_graph(graph, likely))[:limit]


def suggest_repos(home: Home, intent: str) -> list[RankedRepo]:
    """The repos for a session that names none."""
    ranked = [repo for repo in rank_repos(home, intent, limit=_MOST_SUGGESTED) if repo.indexed]
    if not ranked and not known_repos(home):
        hint = "Run `poly index FOLDER` or `poly index github:ORG` first, or give paths or URLs with --repo."
        raise UsageError("Nothing is indexed yet, so poly cannot choose repos for that intent.", hint=hint)
    if not ranked and is_vague(intent):
        hint = "Name them with --repo, or say what the work is about."
        raise UsageError("That intent does not say which repos it needs.", hint=hint)
    if not ranked:
        raise UsageError(
            "No indexed repo matches that intent.", hint="Name some with --repo, or add more with `poly index`."
        )
    return [repo for repo in ranked if repo.score >= _SHARE_OF_BEST_SCORE * ranked[0].score]


def _by_name(intent: str, names: Iterable[str]) -> Iterator[_Evidence]:
    """`ui` is not named by "ui-kit", unless it stands on its own too."""
    words = {word.strip(".-") for word in re.findall(r"[\w.-]+", intent.casefold())}
    for name in names:
        if (last := name.casefold().rpartition("/")[2]) in words and terms(last, or_stop_words=False):
            yield _Evidence(name, _NAMED, "you named it")


def _by_content(
    home: Home, graph: Graph, intent: str, model: Model | None, settings: SearchSettings
) -> list[_Evidence]:
    # Nearly every README says how to run the tests, so such words alone point at no repo.
    if not (text := " ".join(subject_words(intent)) if is_vague(intent) else intent):
        return []
    query = Query(text, _CANDIDATES, abstain=False)
    matches = use_repo_index(home, graph, model, lambda index: rank(index, query, model, settings))
    return [
        _Evidence(match.entry.document.id, _CONTENT * match.score / matches[0].score, _content_reason(match))
        for match in matches
        if match.strength >= _FAINTEST_CONTENT or (not model and match.strength >= matches[0].strength / 2)
    ]


def _content_reason(match: RankedEntry) -> str:
    if (paths := match.snippet.removeprefix("changed: ")) != match.snippet:
        return f"it has {shorten(paths, 100)}"
    return f'its README says "{shorten(match.snippet, 120)}"' if match.snippet else "its names match"


def _by_past_work(matches: list[RankedEntry], names: Collection[str]) -> Iterator[_Evidence]:
    by_repo: defaultdict[str, list[RankedEntry]] = defaultdict(list)
    # Better matches count for much more, or the busiest repo would always win.
    votes = {match.entry.document.key: match.score**4 for match in matches}
    for match in matches:
        for repo in match.entry.document.repos:
            indexed = [repo] if repo in names else [name for name in names if is_same_repo(name, repo)]
            by_repo[indexed[0] if len(indexed) == 1 else repo].append(match)
    for repo, own in by_repo.items():
        best = own[0].entry.document
        what = f'{best.kind.replace("_", " ")} "{shorten(best.title, 70)}"'
        more = f", as did {plural(len(own) - 1, 'other')}" if len(own) > 1 else ""
        share = sum(votes[match.entry.document.key] for match in own) / sum(votes.values())
        yield _Evidence(repo, _PAST_WORK * share, f"the similar {what} involved it{more}")


def _by_graph(graph: Graph, likely: Iterable[RankedRepo]) -> list[_Evidence]:
    """Each repo's strongest tie."""
    ties = []
    for repo in likely:
        for names, share, reason in (
            (graph.upstreams(repo.name), _UPSTREAM, f"{repo.name} depends on it"),
            (graph.downstreams(repo.name), _DOWNSTREAM, f"it depends on {repo.name}"),
            (graph.downstreams(repo.name, True), _FURTHER_DOWNSTREAM, f"it depends on {repo.name} through others"),
        ):
            ties += [_Evidence(name, share * repo.score, reason) for name in names if name != repo.name]
    return list({tie.repo: tie for tie in sorted(ties, key=lambda tie: tie.weight)}.values())
