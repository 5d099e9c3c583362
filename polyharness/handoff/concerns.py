"""What a person should see before installing, testing or starting an agent in someone else's work."""

import re
from dataclasses import dataclass
from fnmatch import translate

from polyharness.config import load_config
from polyharness.git import Git
from polyharness.handoff.checkpoint import latest_checkpoint, own_snapshot
from polyharness.handoff.remotes import known_as
from polyharness.handoff.trust import is_trusted
from polyharness.session.local import LocalSession

# Beside those that the ecosystems name.
_MANIFESTS = (
    *("*lock.json", "*lock.yaml", "*.lock", "*.lockb"),
    *("*makefile", "justfile", ".envrc", ".gitmodules", ".gitattributes", ".lfsconfig", ".husky/*"),
    ".pre-commit-config.yaml",
)
_SAMPLES = ("/.env.example", "/.env.sample", "/.env.template")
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
    secrets: list[str]
    """The secret variables that `pass_env` would give their code, each with its repo."""


def concerns(local: LocalSession) -> Concerns | None:
    """None if the workspace holds nobody else's code, or the person has agreed to run it."""
    if is_trusted(local):
        return None
    from polyharness.ecosystems.registry import ECOSYSTEMS  # Most commands only ask whether there is trust.
    from polyharness_graph.ecosystems.registry import DEFINITIONS

    known = ECOSYSTEMS.values()
    manifests = [glob for one in known for glob in (*one.manifests, *one.inputs, *one.lockfiles, *one.scripts)]
    manifests += [glob for one in DEFINITIONS for glob in one.project_files]
    programs = [glob for one in known for glob in one.programs]
    session, writer, config = local.state(), local.writer, load_config(local.home)
    changed = [
        f"{session.repos[repo].folder}/{path}"
        for repo, digest in latest_checkpoint(local, session).snapshots.items()
        for path, file in own_snapshot(local, digest).files.items()
        if file
    ]
    checkouts = {session.repos[name]: path for name, path in local.checkouts(session).items()}
    unknown = [repo for repo in checkouts if not known_as(local.home, repo).indexed]
    # All of a repo that this person has never indexed may be the author's, not only what the session changed.
    theirs = [f"{repo.folder}/{path}" for repo in unknown for path in Git(checkouts[repo]).fields("ls-files", "-z")]
    return Concerns(
        authors=sorted({event.author.person for event in session.events if event.writer != writer}),
        unknown_remotes=[repo.url for repo in unknown],
        manifests=_among(changed, [*manifests, *_MANIFESTS]),
        agent_settings=_among([*changed, *theirs], [*programs, *_AGENT_SETTINGS]),
        secrets=[f"{name} to {repo.name}" for repo in checkouts for name in config.for_repo(repo).pass_env],
    )


def _among(paths: list[str], patterns: list[str]) -> list[str]:
    wanted = re.compile("|".join(translate(f"*/{pattern.casefold()}") for pattern in patterns))
    return [path for path in dict.fromkeys(paths) if wanted.match(path.casefold()) and not path.endswith(_SAMPLES)]
