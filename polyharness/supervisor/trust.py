"""No agent starts among settings that someone else changed, until the person has agreed."""

from polyharness.errors import PolyError
from polyharness.handoff.trust import concerns
from polyharness.session.local import LocalSession, short_id


def require_trust(local: LocalSession) -> None:
    """An agent runs the hooks in a repo's settings as it starts, before anyone can be asked for permission."""
    if (found := concerns(local)) and found.agent_settings:
        raise PolyError(
            f"Someone else changed files that an agent would obey: {', '.join(found.agent_settings)}.",
            hint=f"Read them, then agree with `poly resume {short_id(local.id)} --trust`.",
        )
