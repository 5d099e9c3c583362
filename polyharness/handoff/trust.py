"""Whether the person has agreed to run the code in a workspace."""

from polyharness.base.errors import UsageError
from polyharness.handoff.share_state import editing_share_state, read_share_state
from polyharness.session.local import LocalSession, short_id


def is_trusted(local: LocalSession) -> bool:
    return not read_share_state(local).untrusted


def require_trust(local: LocalSession) -> None:
    """Call it before installing, building or testing anything in the workspace, or starting an agent there."""
    if not is_trusted(local):
        raise UsageError(
            "This would run someone else's code, which you have not agreed to.",
            hint=f"Look at it with `poly diff`, then agree with `poly resume {short_id(local.id)} --trust`.",
        )


def grant_trust(local: LocalSession) -> None:
    """For what is in the workspace now. Restoring more of someone else's work asks again."""
    with editing_share_state(local) as share_state:
        share_state.untrusted = False
