"""GitHub, GitLab, Gitea and plain git behind one interface. httpx is imported when a forge is first asked for."""

from polyharness.forges.interface import Forge, ForgeError, Remote
from polyharness.forges.model import Check, HostedRepo, PullRequest
from polyharness.forges.registry import Forges, forge_for

__all__ = ["Check", "Forge", "ForgeError", "Forges", "HostedRepo", "PullRequest", "Remote", "forge_for"]
