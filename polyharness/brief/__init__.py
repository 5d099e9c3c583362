"""What a fresh agent is told about a session."""

from polyharness.brief.compose import build_brief, give_brief

__all__ = ["build_brief", "give_brief"]
