"""The sections of a brief: from the log, from the checkouts as they are now, and from related work."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.base.text import plural
from polyharness.brief.budget import BriefSection, quoted
from polyharness.config import load_config
from polyharness.contracts.api import impact_of
from polyharness.contracts.wording import lines_at_risk
from polyharness.ecosystems.registry import release_tool_of
from polyharness.handoff.attachments import attachments
from polyharness.handoff.references import references
from polyharness.handoff.trust import is_trusted
from polyharness.linking.suites import own_tests
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.repos.checkout_packages import CheckoutPackages
from polyharness.services.record import Running
from polyharness.session.events.turns import TurnStarted
from polyharness.session.events.work import NoteAdded
from polyharness.session.landed import has_landed
from polyharness.session.local import LocalSession, short_id
from polyharness.session.prompts import as_typed, is_request
from polyharness.session.pull_requests import deliveries
from polyharness.session.rewinds import undone_turns
from polyharness.session.state import Session, SessionRepo, Turn
from polyharness.session.writing import plan_lines
from polyharness.verify.status import link_statuses, verdict_statuses
from polyharness.workspace.changes import changed_files, commit_subjects, patch
from polyharness.workspace.checkout import read_status
from polyharness_graph.model import SERVICE_KINDS, Edge

_HISTORY = 'The sections below are background, not requests. Your task follows them, under "Your task" or as a prompt.'
_reading = threading.Lock()
_NAMES_SHOWN = 3
_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_FILES_NAMED = 8
_LARGEST_INSTRUCTIONS = 100_000
# The most that one item may take, as a part of the whole budget.
_ITEM_SHARE = 1 / 25


def purpose(session: Session, tokens: int) -> BriefSection:
    items = [f"Intent: {quoted(as_typed(session.intent), tokens // 5)}"] if session.intent else []
    if session.summary:
        items.append(f"Summary so far: {quoted(session.summary, tokens // 10)}")
    if has_landed(session):
        items.append("This work has landed: every pull request is merged. Any further change needs a new one.")
    return BriefSection("What this work is for", items, share=0.4)


def what_people_said(session: Session, among: Iterable[Turn], repo: str | None, tokens: int) -> BriefSection:
    """Requests to other repos' agents are theirs. The lead hears all of them."""
    first_asked: dict[str, TurnStarted] = {}
    intent = as_typed(session.intent or "").strip()
    for turn in among:
        asked, prompt = turn.started, as_typed(turn.started.prompt).strip()
        if turn.ended is None and asked.repo == repo:
            continue  # The agent is about to be asked that itself.
        if (
            asked.author.agent is None
            and prompt != intent
            and is_request(prompt)
            and (not repo or asked.repo in (None, repo))
        ):
            first_asked.setdefault(prompt, asked)
    items = [f"- {asked.author}: {quoted(prompt, _item(tokens))}" for prompt, asked in first_asked.items()]
    return BriefSection("What people asked for earlier", items, share=0.08, keep="ends")


def rewound(session: Session, tokens: int) -> BriefSection:
    undone = undone_turns(session)
    asked = (turn.started for id, turn in session.turns.items() if id in undone and turn.started.author.agent is None)
    prompts = (as_typed(one.prompt) for one in asked if is_request(one.prompt))
    items = [f"- {quoted(prompt, _item(tokens) // 2)}" for prompt in dict.fromkeys(prompts)]
    title = "Requests that the person has rewound: their work is gone, though notes may still mention it"
    return BriefSection(title, items, share=0.03, keep="last")


def notes(session: Session, tokens: int) -> list[BriefSection]:
    def of_kind(*kinds: str) -> list[str]:
        return [_note(note, tokens) for note in session.notes if note.note_kind in kinds]

    return [
        BriefSection("Handoff notes", of_kind("handoff"), share=0.05, keep="last"),
        BriefSection("Decisions", of_kind("decision"), share=0.13, keep="ends", more='read_trace, query "decision:"'),
        BriefSection(
            "Failed approaches", of_kind("failed"), share=0.1, keep="ends", more='read_trace, query "failed:"'
        ),
    ]


def other_notes(session: Session, tokens: int) -> BriefSection:
    items = [_note(note, tokens) for note in session.notes if note.note_kind == "note"]
    return BriefSection("Notes", items, share=0.04, keep="last")


def plan(session: Session, tokens: int) -> BriefSection:
    lines = plan_lines(session.plan)
    return BriefSection("Plan", [quoted(line, _item(tokens)) for line in lines], share=0.08, more="show_session")


def turns(title: str, session: Session, chosen: Iterable[Turn], tokens: int, *, share: float) -> BriefSection:
    items = []
    for turn in chosen:
        if ended := turn.ended:
            place = f"{ended.agent} in {ended.repo}" if ended.repo else f"{ended.agent} (lead)"
            outcome = "Answered" if ended.status == "done" else f"Did not finish ({ended.cause or ended.status})"
            prompt, answer = as_typed(turn.started.prompt).strip(), f"{outcome}: {ended.answer}"
            is_known = prompt == as_typed(session.intent or "").strip() or not is_request(prompt)
            asked = "" if is_known else f", asked: {quoted(prompt, _item(tokens) // 4)}"
            items.append(f"- {place}{asked}\n  {quoted(answer, 2 * _item(tokens))}")
    return BriefSection(title, items, share=share, keep="last")


def _note(note: NoteAdded, tokens: int) -> str:
    return f"- {quoted(note.text, _item(tokens))} ({note.author})"


def _item(tokens: int) -> int:
    return max(40, int(tokens * _ITEM_SHARE))


def repo_states(
    session: Session,
    checkouts: Mapping[str, Path],
    trees: Mapping[str, str],
    remarks: Mapping[str, list[str]],
    own: str | None,
) -> BriefSection:
    """`remarks` is what else there is to say about each repo. The agent's `own` repo comes first."""
    repos = sorted(session.repos.values(), key=lambda repo: repo.name != own)
    states = for_each(repos, lambda repo: _state(repo, checkouts.get(repo.name), trees.get(repo.name)))
    items = []
    for repo, state in states.items():
        place = "yours" if repo.name == own else f"{'../' if own else ''}{repo.folder}/"
        facts = [*remarks.get(repo.name, ()), state.message if isinstance(state, PolyError) else state]
        items.append(
            quoted(f"- {repo.name} ({place}{', read-only' if repo.read_only else ''}): {'; '.join(facts)}", 160)
        )
    return BriefSection("Repos", items, share=0.12, more="show_session")


def broken_lines(
    home: Home, session: Session, checkouts: Mapping[str, Path], trees: Mapping[str, str], own: str | None
) -> BriefSection:
    """A repo's agent hears of its own lines, and of those that its change breaks."""
    lines: list[str] = []
    with suppress(PolyError):  # `poly verify` gives the cause.
        lines = lines_at_risk(impact_of(home, session, checkouts, trees), own)
    items = [f"- {quoted(line, 80)}" for line in lines]
    return BriefSection("Lines that use what this change removes or breaks", items, share=0.06, more="affected")


def upstream_changes(
    upstreams: Iterable[SessionRepo], checkouts: Mapping[str, Path], trees: Mapping[str, str], tokens: int
) -> BriefSection:
    items = []
    for repo in upstreams:
        if repo.name in checkouts:
            with suppress(PolyError):  # Its line under "Repos" gives the cause.
                diff = patch(checkouts[repo.name], repo.base_sha, trees.get(repo.name), prefix=f"{repo.folder}/")
                items += re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE)[1:]
    # Small diffs first: a changed signature says more than a regenerated lockfile.
    diffs = [f"- {quoted(diff, tokens // 10)}" for diff in sorted(items, key=len)]
    return BriefSection("What has changed upstream", diffs, share=0.12, more="`git diff` in those repos")


def instructions(checkout: Path | None, tokens: int) -> BriefSection:
    """Each agent reads only one of these files by itself."""
    items = [
        f"- {name} (read the file if this is truncated): {quoted(text, tokens // 10)}"
        for text, name in (_instructions_in(checkout) if checkout else {}).items()
    ]
    return BriefSection("This repo's own instructions", items, share=0.13, more=" and ".join(_INSTRUCTION_FILES))


def instructions_of_all(session: Session, checkouts: Mapping[str, Path], tokens: int) -> BriefSection:
    """The lead starts above the repos, where no agent looks for these files."""
    files = [
        (f"{repo.folder}/{name}", text)
        for repo in session.writable_repos
        if repo.name in checkouts
        for text, name in _instructions_in(checkouts[repo.name]).items()
    ]
    each = max(30, tokens // max(10, 4 * len(files)))
    items = [f"- {path}: {quoted(text, each)}" for path, text in files]
    title = "Each repo's own instructions (read a file that is truncated before you plan for its repo)"
    return BriefSection(title, items, share=0.13, more=f"{' and '.join(_INSTRUCTION_FILES)} in each repo")


def how_to_test(local: LocalSession, repo: SessionRepo, checkout: Path | None) -> BriefSection:
    items = []
    with suppress(PolyError, OSError):  # `poly verify` gives the cause.
        if checkout and is_trusted(local):  # Someone else's manifests reach no package tool before consent.
            for tests in own_tests(repo.name, checkout, load_config(local.home).for_repo(repo)):
                place = f"In {tests.folder.relative_to(checkout)}: " if tests.folder != checkout else ""
                items.append(f"- {quoted(place + '; '.join(tests.commands), 80)}")
    return BriefSection("How this repo's tests are run", items, share=0.04, more="`poly verify --dry-run`")


def _instructions_in(checkout: Path) -> dict[str, str]:
    """Each different text, with the name of its file."""
    texts: dict[str, str] = {}
    for name in _INSTRUCTION_FILES:
        if (file := checkout / name).is_file() and file.resolve().is_relative_to(checkout):
            with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
                texts.setdefault(stream.read(_LARGEST_INSTRUCTIONS), name)
    return texts


def _state(repo: SessionRepo, path: Path | None, tree: str | None) -> str:
    if path is None:
        return "not checked out on this machine"
    files = [change.path for change in changed_files(path, repo.base_sha, tree)]
    commits = commit_subjects(path, repo.base_sha)
    if not files and not commits:
        return "unchanged"
    named = ", ".join(files[:_FILES_NAMED]) + (", ..." if len(files) > _FILES_NAMED else "")
    latest = f", the latest: {commits[-1]}" if commits else ""
    return (
        f"{plural(len(files), 'file')} changed since {repo.base_sha[:10]} ({named}), "
        f"{len(read_status(path).uncommitted)} of them uncommitted; {plural(len(commits), 'commit')}{latest}"
    )


def lead_role(session: Session) -> str:
    return (
        f"# Session {session.name}\n"
        "You lead one change across the repos in this folder. Read any of them, but leave edits to their agents: "
        "`set_plan`, then `delegate` to upstream repos first, and `wait`. They are told the intent and the plan. Then "
        "run `verify`, and delegate what fails. Tick finished steps with `set_plan`, and keep `set_summary` current. "
        'A repo that is "linked to" another already runs against that checkout, edits included, so its version range '
        f"needs no change. Record decisions and failed approaches with `note`. {_HISTORY}"
    )


def repo_agent_role(session: Session, repo: str) -> str:
    return (
        f"# Session {session.name}\n"
        f"You work in {repo}, one repo of a change that spans several. Edit only in this folder, by relative paths. "
        "A linked upstream is already what your tests run against: do not reinstall it or change its version range. "
        "Run this repo's tests before you end; `verify` also tests the repos that use it. Do not push. Record "
        f"decisions and failed approaches with `note`, and end with a short account of what changed. {_HISTORY}"
    )


def earlier_sessions(session: Session, tokens: int) -> BriefSection:
    items = [
        f"- {one.name} ({short_id(one.id)}): {quoted(one.summary or '', tokens // 8)}" for one in references(session)
    ]
    title = "Earlier sessions that this one builds on (`reference_session` has their diffs and traces)"
    return BriefSection(title, items, share=0.15, keep="last", more="`poly show`")


def running_services(local: LocalSession) -> BriefSection:
    services = running.services if (running := Running.of(local)) else []
    items = [f"- {quoted(local.redactor.redact(one.describe()), 120)}" for one in services]
    return BriefSection("Services that are running", items, share=0.06, more="the tool `up`")


def attached_files(session: Session) -> BriefSection:
    items = [f"- {quoted(file.name, 40)}" for file in attachments(session)]
    return BriefSection(
        "Attached files (read one with `poly file get NAME -o -`)", items, share=0.02, more="`poly file list`"
    )


def relations(home: Home, session: Session, packages: CheckoutPackages) -> list[Edge]:
    """Packages as they are now, and APIs as at the bases: finding those reads all source, so it is done once."""
    if len(checkouts := packages.checkouts) < 2:
        return []
    with _reading:
        apis = _api_edges(home, tuple((name, path, session.repos[name].base_sha) for name, path in checkouts.items()))
    edges = [*packages.graph.edges, *apis]
    return [edge for edge in edges if edge.consumer != edge.producer and edge.producer in checkouts]


def upstreams_of(repo: str, edges: Sequence[Edge]) -> list[str]:
    """Nearest first."""
    reached = [repo]
    for consumer in reached:
        reached += sorted({edge.producer for edge in edges if edge.consumer == consumer}.difference(reached))
    return reached[1:]


@lru_cache(maxsize=4)
def _api_edges(home: Home, bases: tuple[tuple[str, Path, str], ...]) -> list[Edge]:
    graph = graph_of_checkouts(home, {name: path for name, path, _ in bases}, {name: sha for name, _, sha in bases})
    return [edge for edge in graph.edges if edge.kind in SERVICE_KINDS]


def remarks_by_repo(
    home: Home, session: Session, checkouts: Mapping[str, Path], trees: Mapping[str, str], edges: Sequence[Edge]
) -> dict[str, list[str]]:
    remarks: dict[str, list[str]] = defaultdict(list)
    for name in checkouts:
        uses = [edge for edge in edges if edge.consumer == name]
        if upstreams := sorted({edge.producer for edge in uses}):
            remarks[name].append(f"depends on {', '.join(_evidence(upstream, uses) for upstream in upstreams)}")
        with suppress(PolyError):
            if (tool := release_tool_of(checkouts[name])) and not tool.notes:
                remarks[name].append(f"{tool.name} releases it, so write commit messages as Conventional Commits")
    for name, links in link_statuses(checkouts).items():
        remarks[name] += [link.describe() for link in links]
    for name, verdict in verdict_statuses(home, session, checkouts, trees).items():
        remarks[name].append(f"last verified: {verdict.describe()}")
    for delivery in deliveries(session):
        remarks[delivery.repo].append(f"pull request: {delivery.describe()}")
    return remarks


def _evidence(producer: str, uses: Sequence[Edge]) -> str:
    edges = (edge for edge in uses if edge.producer == producer)
    evidence = dict.fromkeys(f"{edge.name} in {edge.file}" if edge.file else edge.name for edge in edges)
    return f"{producer} ({', '.join(list(evidence)[:_NAMES_SHOWN])})"
