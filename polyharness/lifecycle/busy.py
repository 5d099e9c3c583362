"""A checkout is not moved or deleted under an agent that is at work in it."""

from collections.abc import Collection

from polyharness.base.errors import PolyError
from polyharness.session.local import LocalSession, short_id
from polyharness.supervisor.prompting import agent_status


def refuse_while_agents_work(local: LocalSession, repos: Collection[str] | None = None) -> None:
    """In `repos`, or else anywhere in the session, the lead included."""
    at_work = [agent.repo for agent in agent_status(local).agents if agent.is_at_work]
    if places := [repo or "the lead" for repo in at_work if repos is None or repo in repos]:
        raise PolyError(
            f"An agent is still at work: {', '.join(places)}.",
            hint=f"Wait for it, or end it with `poly stop -s {short_id(local.id)}`.",
        )
