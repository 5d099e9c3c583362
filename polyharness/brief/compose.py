"""The brief's sections, in order."""

from polyharness.session.local import LocalSession


def build_brief(local: LocalSession, repo: str | None = None, *, tokens: int | None = None, task: str = "") -> str:
    """For the agent of `repo`, or for the lead. `task` is what it is about to be asked."""
    session = local.state()
    lines = [f"# Session {session.name}", f"Intent: {session.intent}"]
    lines += [note.describe() for note in session.notes]
    lines += [turn.ended.describe() for turn in session.turns.values() if turn.ended]
    return "\n".join(lines)
