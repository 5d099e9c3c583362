"""What a person should see before installing, testing or starting an agent in someone else's work."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from polyharness.handoff.checkpoint import latest_checkpoint, own_snapshot
from polyharness.handoff.remotes import known_as
from polyharness.handoff.standing import editing_standing, read_standing
from polyharness.session.local import LocalSession

_MANIFESTS = (
    *("package.json", "*lock.json", "*lock.yaml", "*.lock", "*.lockb", ".npmrc", ".yarnrc*", ".yarn/*", ".pnpmfile.*"),
    *("pnpm-workspace.yaml", "bunfig.toml", "pyproject.toml", "setup.py", "setup.cfg", "requirements*", "pipfile"),
    *("uv.toml", "tox.ini", "noxfile.py", "conftest.py", "*.pth", "go.mod", "go.work", "cargo.toml", "build.rs"),
    *(".cargo/*", "rust-toolchain*", "pom.xml", "mvnw", ".mvn/*", "*.gradle", "*.gradle.kts", "gradlew", "gradle/*"),
    *("gemfile", "*makefile", "justfile", ".envrc", ".gitmodules", ".gitattributes", ".lfsconfig", ".husky/*"),
    ".pre-commit-config.yaml",
)
_AGENT_SETTINGS = (
    *(".claude", ".codex", ".gemini", ".opencode", ".cursor", ".agents", ".vscode"),
    *(".claude/*", ".codex/*", ".gemini/*", ".opencode/*", ".cursor/*", ".agents/*", ".vscode/*"),
    *("claude*.md", "agents*.md", "gemini.md", ".mcp.json", "opencode.json*", ".cursorrules", ".env", ".env.*"),
)


@dataclass(frozen=True)
class Concerns:
    authors: list[str]
    """As they call themselves. A store does not prove who wrote what."""
    unknown_remotes: list[str]
    manifests: list[str]
    agent_settings: list[str]


def concerns(local: LocalSession) -> Concerns | None:
    """None if the workspace holds nobody else's code, or the person has agreed to run it."""
    if not read_standing(local).untrusted:
        return None
    session, writer = local.state(), local.writer
    changed = [
        f"{session.repos[repo].folder}/{path}"
        for repo, digest in latest_checkpoint(local, session).snapshots.items()
        for path, file in own_snapshot(local, digest).files.items()
        if file
    ]
    present = (session.repos[name] for name in local.checkouts(session))
    return Concerns(
        authors=sorted({event.author.person for event in session.events if event.writer != writer}),
        unknown_remotes=[repo.url for repo in present if not known_as(local.home, repo).indexed],
        manifests=[path for path in changed if _is_among(path, _MANIFESTS)],
        agent_settings=[path for path in changed if _is_among(path, _AGENT_SETTINGS)],
    )


def grant_trust(local: LocalSession) -> None:
    """For what is in the workspace now. Restoring more of someone else's work asks again."""
    with editing_standing(local) as standing:
        standing.untrusted = False


def _is_among(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path.casefold(), f"*/{pattern}") for pattern in patterns)
