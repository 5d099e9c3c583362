"""Giving the conflicts that stop a landing to the repos' agents."""

from dataclasses import replace

from polyharness.agents.permissions import Approve
from polyharness.agents.processes import runs_under_agent
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.parallel import for_each
from polyharness.config import load_config
from polyharness.delivery.ci.status import PullStatus
from polyharness.delivery.landing.blockers import SETTLING_SECONDS, Blocker, held_state, hold_for
from polyharness.delivery.landing.branch import Branch
from polyharness.delivery.landing.conflict import Conflict
from polyharness.delivery.landing.model import Landing, RepoLanding
from polyharness.forges import Forges
from polyharness.handoff.trust import require_trust
from polyharness.session.local import LocalSession
from polyharness.supervisor.following import NOBODY, Audience
from polyharness.supervisor.prompting import refuse_while_agents_work, require_agents, run_prompts
from polyharness.supervisor.protocol import TurnResult


def resolve_conflicts(
    local: LocalSession,
    stopped: Landing,
    *,
    agent: str | None = None,
    approve: Approve | None = None,
    audience: Audience = NOBODY,
) -> Landing | None:
    """None once all are resolved and pushed, for a new plan to judge. Otherwise `stopped`, with what is left."""
    if runs_under_agent(local):
        raise PolyError("An agent cannot land: that is a person's decision.", hint="Ask them to run `poly land`.")
    names = [one.repo for one in stopped.repos if one.conflicts]
    require_trust(local)
    refuse_while_agents_work(local, names)
    require_agents(local, names, agent)
    forges = Forges(load_config(local.home))
    with locked(local.folder / "land.lock"):
        pull_status = PullStatus.take(local, forges)
        begun = for_each(names, lambda name: _begin(pull_status, name))
        blockers = {name: hold_for(one) for name, one in begun.items() if isinstance(one, PolyError)}
        conflicts = {name: one for name, one in begun.items() if isinstance(one, Conflict)}
        prompts: dict[str | None, str] = {
            name: one.prompt(pull_status.session.intent) for name, one in conflicts.items()
        }
        turns = run_prompts(local, prompts, approve=approve, audience=audience).turns if prompts else []
        for name, conflict in conflicts.items():
            if blocker := _finish(conflict, [turn for turn in turns if turn.repo == name]):
                blockers[name] = blocker
    if not blockers:
        return None
    repos = [_row(one, blockers.get(one.repo)) if one.conflicts else one for one in stopped.repos]
    return replace(stopped, state=held_state(blockers), repos=repos)


def _begin(pull_status: PullStatus, name: str) -> Conflict | None:
    reading = pull_status.readings[name]
    if reading.error:
        raise reading.error
    is_open = reading.pull and reading.pull.state == "open"
    return Conflict.begin(Branch(pull_status.local, pull_status.work[name], reading.pull)) if is_open else None


def _finish(conflict: Conflict, turns: list[TurnResult]) -> Blocker | None:
    if any(turn.status == "pending" for turn in turns):
        return Blocker(
            "pending", "its agent is waiting for an answer", "Run `poly answer`, and `poly land --resolve` again."
        )
    if any(turn.status != "done" for turn in turns):
        return Blocker(
            "failed", "its agent did not finish", "Fix what it reported, and run `poly land --resolve` again."
        )
    try:
        conflict.finish()
        _await_forge(conflict)
    except PolyError as error:
        refused = (
            " `--approve edits` allows the actions that were refused." if any(turn.refused for turn in turns) else ""
        )
        return replace(hold_for(error), next_step=f"{error.hint or ''}{refused}")
    return None


def _await_forge(conflict: Conflict) -> None:
    """For a moment it still shows the old head, with its conflict."""
    work = conflict.branch.work
    for _ in range(SETTLING_SECONDS):
        if (pull := work.current_pull()) is None or pull.head_sha != conflict.head:
            return
        work.forges.clock.sleep(1)


def _row(before: RepoLanding, blocker: Blocker | None) -> RepoLanding:
    if blocker is None:
        return replace(before, state="not_merged", reason=None, next_step=None, conflicts=False)
    return replace(before, state=blocker.state, reason=blocker.reason, next_step=blocker.next_step)
