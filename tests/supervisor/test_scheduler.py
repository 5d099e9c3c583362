from polyharness.agents.catalogue import find_agent
from polyharness.agents.permissions import Policy
from polyharness.session.events.turns import TurnEnded
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.scheduler import Scheduler
from polyharness.supervisor.turns import LiveTurn, TurnChain


def test_an_agent_shows_how_its_turn_ended_before_the_log_is_read_again(local):
    live = LiveSession(local)
    first, second = (
        LiveTurn(TurnChain(Policy("ask", False)), "web", find_agent(local.home, "codex"), "Go") for _ in range(2)
    )
    live.turns[first.id] = first

    def states():
        return [(agent.repo, agent.state, agent.cause) for agent in Scheduler(live).status().agents]

    first.note(TurnEnded(turn=first.id, repo="web", agent="codex", status="failed", failure="hung", cause="Silent"))
    assert states() == [("web", "hung", "Silent")]
    live.turns[second.id] = second
    assert states() == [("web", "queued", None)]
