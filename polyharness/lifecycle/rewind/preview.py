"""What a rewind would undo. Nothing here changes a checkout or the log."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.base.text import listed, plural
from polyharness.handoff.checkpoint import checkpoints_held, objects_of, own_snapshot
from polyharness.handoff.restore_points import RestorePoint, read_point
from polyharness.lifecycle.rewind.moments import Moment, find_moment, last_rewind, list_moments, point_before
from polyharness.session.events import Event
from polyharness.session.events.handoff import SnapshotShared, VersionChosen
from polyharness.session.events.review import PlanApproval
from polyharness.session.events.rewind import RewindStarted
from polyharness.session.events.work import PlanSet, RepoAdded, SummarySet
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import needs_still_checkouts
from polyharness.session.pull_requests import deliveries
from polyharness.session.rewinds import undone_turns, unfinished_rewinds
from polyharness.session.state import Session, SessionRepo, fold
from polyharness.workspace.snapshot.model import Snapshot
from polyharness.workspace.snapshot.returning import Return

OWN_CLONE = "It is your own clone, which is rewound only if you ask for that."

_DIFF = ("-c", "core.quotePath=false", "diff-tree", "-r", "--no-color", "--no-ext-diff", "--no-textconv")
_FATES = {"A": "brought back", "D": "deleted"}
_MOST_COMMITS = 50


@dataclass(frozen=True)
class RewoundFile:
    path: str
    fate: str
    """`restored`, `deleted` or `brought back`."""
    added: int | None
    """Lines that the rewind adds. None for a binary file."""
    removed: int | None


@dataclass(frozen=True)
class RepoRewind:
    repo: str
    state: str
    """`changes`, `unchanged`, or `left` for one that cannot go back."""
    files: list[RewoundFile] = field(default_factory=list)
    commits_undone: list[str] = field(default_factory=list)
    commits_restored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Preview:
    to: Moment
    repos: list[RepoRewind]
    turns: list[Moment]
    """Those that it undoes."""
    turns_restored: list[Moment]
    notes: list[str]


@dataclass(frozen=True)
class RewindPlan:
    preview: Preview
    own_clones: bool
    then: Session
    returns: dict[str, Return]
    """Of every repo that can go back, whether or not that changes it."""
    undone: list[str]
    records: list[Event]
    """What puts the plan, its approval and the summary back."""

    @property
    def changing(self) -> list[str]:
        return [one.repo for one in self.preview.repos if one.state == "changes"]

    @property
    def is_empty(self) -> bool:
        return not (self.changing or self.records or self.preview.turns or self.preview.turns_restored)

    @property
    def leaves_own_clones(self) -> bool:
        return any(OWN_CLONE in one.notes for one in self.preview.repos)

    def patch(self, repo: str, folder: str = "") -> bytes:
        """What the rewind does to a repo's files."""
        one, prefixes = self.returns[repo], (f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
        return one.objects.git.read(*_DIFF, "--patch", "--no-renames", *prefixes, *one.trees, "--")


@needs_still_checkouts
def plan_rewind(local: LocalSession, to: str | None, *, own_clones: bool = False) -> RewindPlan:
    """`to` is as for `find_moment`, and None undoes the last rewind. `own_clones` includes those that are in place."""
    with checkpoints_held(local):
        return plan_while_held(local, to, own_clones=own_clones)


def plan_while_held(local: LocalSession, to: str | None, *, own_clones: bool) -> RewindPlan:
    local.require_workspace()
    now = local.state()
    moment = last_rewind(local, now) if to is None else find_moment(local, now, to)
    point, is_exact = point_before(local, now, moment)
    then = fold(event for event in now.events if event.time <= point.time)
    own_clones |= any(one.own_clones for one in now.every(RewindStarted) if one.rewind == moment.id)
    planner = _Planner(local, now, then, point, is_exact, own_clones)
    results = for_each(now.writable_repos, planner.plan)
    if errors := {repo.name: one for repo, one in results.items() if isinstance(one, PolyError)}:
        faults = " ".join(f"{name}: {error.message}" for name, error in errors.items())
        hints = dict.fromkeys(error.hint for error in errors.values() if error.hint)
        raise PolyError(f"Not every repo can be rewound, so none is. {faults}", hint=" ".join(hints) or None)
    planned = [one for one in results.values() if not isinstance(one, PolyError)]
    undone, was_undone, moments = planner.undone(moment), undone_turns(now), list_moments(local, now)
    records = dict(_records(now, then))
    preview = Preview(
        moment,
        [view for view, _ in planned],
        [one for one in moments if one.id in undone - was_undone],
        [one for one in moments if one.id in was_undone - undone],
        [*planner.notes(), *records],
    )
    returns = {view.repo: one for view, one in planned if one}
    return RewindPlan(preview, own_clones, then, returns, sorted(undone), list(records.values()))


@dataclass(frozen=True)
class _Planner:
    local: LocalSession
    now: Session
    then: Session
    point: RestorePoint
    is_exact: bool
    own_clones: bool

    def plan(self, repo: SessionRepo) -> tuple[RepoRewind, Return | None]:
        local, is_own = self.local, self.local.is_in_place(repo)
        checkout = local.checkouts(self.now).get(repo.name)
        if checkout is None:
            return RepoRewind(repo.name, "left", notes=["It is not checked out here."]), None
        if isinstance(then := self._snapshot(repo), str):
            return RepoRewind(repo.name, "left", notes=[then]), None
        points = (read_point(local, one.rewind) for one in unfinished_rewinds(self.now, local.writer))
        left = [own_snapshot(local, one.snapshots[repo.name]) for one in points if one and repo.name in one.snapshots]
        way = Return.prepare(objects_of(local, repo, checkout), repo.base_sha, then, branches=not is_own, left=left)
        if not way.changes_anything:
            return RepoRewind(repo.name, "unchanged", notes=list(_unsaved(way))), way
        if is_own and not self.own_clones:
            return RepoRewind(repo.name, "left", notes=[OWN_CLONE]), None
        commits = _commits(way, way.now.head, then.head), _commits(way, then.head, way.now.head)
        files, notes = _files(way), [*self._remarks(repo, way), *_unsaved(way)]
        if not (files or any(commits) or notes):
            notes = ["Only staged changes or file permissions are rewound."]
        return RepoRewind(repo.name, "changes", files, *commits, notes), way

    def undone(self, moment: Moment) -> set[str]:
        """The turns that began since, if their work is here: this machine's, and others' that a resume brought."""
        writer, since = self.local.writer, self.point.time
        taken_until = max((one.time for one in self._taken()), default=0)

        def began(id: str) -> int:
            """A queued turn begins later than it is asked for."""
            turn = self.now.turns[id]
            was_over = turn.ended and turn.ended.time <= since
            point = None if was_over else read_point(self.local, id)
            return point.time if point else turn.started.time

        later = (turn.started for id, turn in self.now.turns.items() if id == moment.id or began(id) >= since)
        return undone_turns(self.then) | {one.turn for one in later if one.writer == writer or one.time < taken_until}

    def notes(self) -> Iterator[str]:
        if not self.is_exact:
            yield (
                "poly did not record the start of this turn, so it goes back to the last checkpoint before it. What "
                "you edited between the two is undone as well."
            )
        if gone := [repo.name for repo in self.then.writable_repos if repo.name not in self.now.repos]:
            yield (
                f"These repos were removed since then, and are not restored: {listed(gone)}. `poly resume --removed` "
                "restores them."
            )
        if authors := list(dict.fromkeys(str(one.author) for one in self._taken())):
            yield f"It also undoes the work of {listed(authors)} that you have pulled in since then."
        own = [turn for turn in self.now.turns.values() if turn.started.writer == self.local.writer]
        if own and not own[-1].ended and not own[-1].started.supervised:
            yield f"{own[-1].started.agent} may still be working in its own UI. Interrupt it there first."

    def _taken(self) -> list[SnapshotShared]:
        chosen = {
            one.version
            for one in self.now.every(VersionChosen)
            if one.result and one.writer == self.local.writer and one.time > self.point.time
        }
        return [one for one in self.now.every(SnapshotShared) if one.version in chosen]

    def _has_joined_since(self, repo: SessionRepo) -> bool:
        return repo.name not in self.then.repos or self.then.repos[repo.name].url != repo.url

    def _snapshot(self, repo: SessionRepo) -> Snapshot | str:
        """What the repo goes back to, or why it cannot."""
        merges = [{one.repo: one.merge_sha for one in deliveries(session)} for session in (self.now, self.then)]
        if merges[0].get(repo.name) not in (None, merges[1].get(repo.name)):
            return "Its work has landed since. `poly revert` undoes a landing."
        is_new, digest = self._has_joined_since(repo), self.point.snapshots.get(repo.name)
        if digest and not is_new:
            return own_snapshot(self.local, digest)
        if self.local.is_in_place(repo) or (self.is_exact and not is_new):
            return "There is no snapshot of it from that time."
        base = base_at(self.now, self.then, repo)
        return Snapshot(base=base, anchor=base, head=base, branch=repo.branch, commits=[base])

    def _remarks(self, repo: SessionRepo, way: Return) -> Iterator[str]:
        now, wanted = way.now, way.wanted
        if self._has_joined_since(repo):
            yield "It was added later. It stays in the session, as it was when it was added."
        if (base := base_at(self.now, self.then, repo)) != repo.base_sha:
            yield f"Its base moves from {repo.base_sha[:10]} to {base[:10]}, as it was then."
        if now.branch != wanted.branch:
            yield f"It will be on {f'the branch {wanted.branch}' if wanted.branch else 'no branch'} again."
        if moved := way.moved_branches:
            yield f"These branches are rewound too: {listed(moved)}."
        if now.operation != wanted.operation:
            yield (
                "A merge or rebase that "
                f"{'was in progress then is restored' if wanted.operation else 'is in progress is abandoned'}."
            )
        for pull in deliveries(self.now):
            is_kept = wanted.head and way.objects.git.is_ancestor(pull.head_sha, wanted.head)
            if pull.repo == repo.name and not pull.merge_sha and not is_kept:
                place = pull.url or f"the branch {pull.branch}"
                yield f"What was pushed stays on {place} until `poly pr` replaces it, or you close it."


def base_at(now: Session, then: Session, repo: SessionRepo) -> str:
    """For a repo that joined later, the base that it joined with."""
    if (earlier := then.repos.get(repo.name)) and earlier.url == repo.url:
        return earlier.base_sha
    return [event.base_sha for event in now.every(RepoAdded) if event.repo == repo.name][-1]


def _files(way: Return) -> list[RewoundFile]:
    git, found = way.objects.git, []
    changes = git.changes(*way.trees)
    for row in git.fields(*_DIFF, "--numstat", "--no-renames", "-z", *way.trees, "--"):
        added, removed, path = row.split("\t", 2)
        size = (None, None) if added == "-" else (int(added), int(removed))
        found.append(RewoundFile(path, _FATES.get(changes[path][-1], "restored"), *size))
    return found


def _commits(way: Return, head: str | None, other: str | None) -> list[str]:
    """Those that only `head` has, newest first."""
    if head is None or head == other:
        return []
    only = (head, *([f"^{other}"] if other else []))
    log = ("log", "--no-show-signature", f"--max-count={_MOST_COMMITS}", "--format=%h %s")
    return way.objects.git.run(*log, *only, "--").splitlines()


def _unsaved(way: Return) -> Iterator[str]:
    if paths := sorted(path for path in (*way.now.oversized, *way.now.left_out) if not path.startswith(".git/")):
        yield (
            f"No snapshot contains {listed(paths, 3)}. {'It stays' if len(paths) == 1 else 'They stay'} in place. A "
            "file that is in the way is moved to .git/poly/kept."
        )


def _records(now: Session, then: Session) -> Iterator[tuple[str, Event]]:
    """Each with a sentence for the preview."""
    plan, current = (
        PlanSet(steps=one.steps, breaking=one.breaking, features=one.features) for one in (then.plan, now.plan)
    )
    if plan != current:
        done = f"{sum(step.done for step in plan.steps)} of {plural(len(plan.steps), 'step')} done"
        yield f"The plan goes back to {done}." if plan.steps else "The plan is cleared.", plan
    was_held, is_held = (bool((last := one.latest(PlanApproval)) and not last.approved) for one in (then, now))
    if was_held != is_held:
        said = "The plan needs your approval again." if was_held else "The plan no longer waits for approval."
        yield said, PlanApproval(approved=not was_held)
    if (then.summary or "") != (now.summary or ""):
        yield f"The summary {'goes back' if then.summary else 'is cleared'}.", SummarySet(text=then.summary or "")
