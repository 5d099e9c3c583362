"""A session with all that is going on in it: agents, cost, links and pull requests."""

from dataclasses import dataclass

from polyharness.agents.cost import Spending, session_cost
from polyharness.delivery.records import Delivery, deliveries
from polyharness.delivery.verify.setup_state import read_state
from polyharness.operations.agents import agent_status
from polyharness.operations.show import SessionView, view_session
from polyharness.session.local import LocalSession
from polyharness.supervisor.protocol import AgentStatus, Request
from polyharness.toolchains.base import Proof


@dataclass(frozen=True)
class SessionStatus(SessionView):
    agents: list[AgentStatus]
    requests: list[Request]
    cost: Spending
    links: dict[str, list[Proof]]
    """By consumer."""
    pull_requests: list[Delivery]


def session_status(local: LocalSession) -> SessionStatus:
    agents = agent_status(local)
    session = local.state()
    return SessionStatus(
        **vars(view_session(local)),
        agents=agents.agents,
        requests=agents.requests,
        cost=session_cost(session).total,
        links={name: links for name, path in local.checkouts(session).items() if (links := read_state(path).links)},
        pull_requests=deliveries(session),
    )
