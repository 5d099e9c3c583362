"""A session with all that is going on in it."""

from dataclasses import dataclass

from polyharness.agents.cost import Spending, session_cost
from polyharness.base.home import Home
from polyharness.delivery.rollout.steering import rollout_table
from polyharness.delivery.rollout.table import RolloutTable
from polyharness.handoff.attachments import Attachment, attachments
from polyharness.handoff.locate import refresh_or_make_do
from polyharness.handoff.reference import find_reference
from polyharness.handoff.references import Reference, referenced_by
from polyharness.handoff.share_state import read_share_state
from polyharness.handoff.versions import OtherVersion, other_versions
from polyharness.lifecycle.view import SessionView, view_session
from polyharness.session.local import LocalSession
from polyharness.session.lookup import UnknownSessionError, find_session
from polyharness.session.pull_requests import Delivery, deliveries
from polyharness.supervisor.prompting import agent_status
from polyharness.supervisor.protocol import AgentStatus, Request
from polyharness.verify.status import LinkStatus, VerdictStatus, link_statuses, verdict_statuses


@dataclass(frozen=True)
class SessionStatus(SessionView):
    agents: list[AgentStatus]
    requests: list[Request]
    cost: Spending
    links: dict[str, list[LinkStatus]]
    verdicts: dict[str, VerdictStatus]
    pull_requests: list[Delivery]
    referenced_by: list[Reference]
    files: list[Attachment]
    other_versions: list[OtherVersion]
    sharing_failure: str | None
    rollout: RolloutTable | None


def find_anywhere(home: Home, reference: str | None) -> LocalSession:
    """This machine's session, or else one from a store, of which only the state is fetched."""
    try:
        local = find_session(home, reference)
    except UnknownSessionError:
        return find_reference(home, reference or "")
    if local.workspace is None:
        refresh_or_make_do(local, traces=False, parts=False)
    return local


def session_status(local: LocalSession) -> SessionStatus:
    agents = agent_status(local)
    session = local.state()
    checkouts = local.checkouts(session)
    return SessionStatus(
        **vars(view_session(local)),
        agents=agents.agents,
        requests=agents.requests,
        cost=session_cost(session).total,
        links=link_statuses(checkouts),
        verdicts=verdict_statuses(local.home, session, checkouts),
        pull_requests=deliveries(session),
        referenced_by=referenced_by(local),
        files=attachments(session),
        other_versions=other_versions(local, session) if checkouts else [],
        sharing_failure=(share_state := read_share_state(local)).failure or share_state.awaiting,
        rollout=rollout_table(local),
    )
