"""The parts of a brief that come from the checkouts as they are now."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.base.text import plural
from polyharness.brief.budget import BriefSection, quoted
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.changes import changed_files, commit_subjects, patch
from polyharness.workspace.checkout import read_status

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_FILES_NAMED = 8
_LARGEST_INSTRUCTIONS = 100_000


def repo_states(
    session: Session,
    checkouts: Mapping[str, Path],
    trees: Mapping[str, str],
    remarks: Mapping[str, list[str]],
    own: str | None,
) -> BriefSection:
    """`remarks` is what else there is to say about each repo. The agent's `own` repo comes first."""
    repos = sorted(session.repos.values(), key=lambda repo: repo.name != own)
    states = for_each(repos, lambda repo: _state(repo, checkouts.get(repo.name), trees.get(repo.name)))
    items = []
    for repo, state in states.items():
        place = "yours" if repo.name == own else f"{'../' if own else ''}{repo.folder}/"
        facts = [*remarks.get(repo.name, ()), state.message if isinstance(state, PolyError) else state]
        items.append(
            quoted(f"- {repo.name} ({place}{', read-only' if repo.read_only else ''}): {'; '.join(facts)}", 160)
        )
    return BriefSection("Repos", items, share=0.12, more="show_session")


def upstream_changes(
    upstreams: Iterable[SessionRepo], checkouts: Mapping[str, Path], trees: Mapping[str, str], tokens: int
) -> BriefSection:
    items = []
    for repo in upstreams:
        if repo.name in checkouts:
            with suppress(PolyError):  # Its line under "Repos" gives the cause.
                diff = patch(checkouts[repo.name], repo.base_sha, trees.get(repo.name), prefix=f"{repo.folder}/")
                items += re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE)[1:]
    # Small diffs first: a changed signature says more than a regenerated lockfile.
    diffs = [f"- {quoted(diff, tokens // 10)}" for diff in sorted(items, key=len)]
    return BriefSection("What has changed upstream", diffs, share=0.12, more="`git diff` in those repos")


def instructions(checkout: Path | None, tokens: int) -> BriefSection:
    """Each agent reads only one of these files by itself."""
    texts: dict[str, str] = {}
    for name in _INSTRUCTION_FILES:
        if checkout and (file := checkout / name).is_file() and file.resolve().is_relative_to(checkout):
            with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
                texts.setdefault(stream.read(_LARGEST_INSTRUCTIONS), name)
    items = [
        f"- {name} (read the file if this is cut short): {quoted(text, tokens // 10)}" for text, name in texts.items()
    ]
    return BriefSection("This repo's own instructions", items, share=0.13, more=" and ".join(_INSTRUCTION_FILES))


def _state(repo: SessionRepo, path: Path | None, tree: str | None) -> str:
    if path is None:
        return "not checked out on this machine"
    files = [change.path for change in changed_files(path, repo.base_sha, tree)]
    commits = commit_subjects(path, repo.base_sha)
    if not files and not commits:
        return "unchanged"
    named = ", ".join(files[:_FILES_NAMED]) + (", ..." if len(files) > _FILES_NAMED else "")
    latest = f", the latest: {commits[-1]}" if commits else ""
    return (
        f"{plural(len(files), 'file')} changed since {repo.base_sha[:10]} ({named}), "
        f"{len(read_status(path).uncommitted)} of them uncommitted; {plural(len(commits), 'commit')}{latest}"
    )
