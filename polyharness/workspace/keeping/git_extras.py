"""What a checkout's git folder holds besides its branches, its index and what cloning puts there.

The lists here are of what is known to be git's own bookkeeping, so anything new is reported.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from polyharness.base.text import plural, shorten
from polyharness.git import Git
from polyharness.workspace.identity import INCLUDED
from polyharness.workspace.keeping.made import names_tool_folder
from polyharness.workspace.operation import git_folder
from polyharness.workspace.private import noted

_BOOKKEEPING = re.compile(
    r"(\w+_)?HEAD|\w+_(EDIT)?MSG|MERGE_\w+|AUTO_MERGE|BISECT_\w+|rebase-(merge|apply)|sequencer"
    r"|index|sharedindex\..*|objects|refs|packed-refs|reftable|logs|shallow|config(\.worktree)?|description|branches"
    r"|hooks|info|modules|lfs|rr-cache|gc\.(log|pid)|fsmonitor--daemon.*|.*\.lock|poly.*"
)
_USUAL_INFO = ("exclude", "refs", "sparse-checkout")
_USUAL_REFS = ("refs/heads/", "refs/remotes/", "refs/bisect/", "refs/prefetch/", "refs/rewritten/", "refs/stash ")
_USUAL_CONFIG = re.compile(
    r"core\.(repositoryformatversion|bare|logallrefupdates|ignorecase|precomposeunicode|worktree)\n.*"
    r"|core\.sparsecheckout(cone)?\n.*|index\.sparse\n.*|core\.filemode\ntrue|core\.hookspath\n\.husky.*"
    r"|(extensions|lfs)\..*|remote\.origin\.(url|fetch)\n.*|submodule\.(.*\.)?(url|active)\n.*"
    rf"|include\.path\n{INCLUDED}|branch\..*\.(remote|merge|vscode-merge-base)\n.*",
    re.DOTALL,
)


def git_extras(checkout: Path) -> dict[str, str]:
    """In words, by a path that says where git has it."""
    git, folder = Git(checkout), git_folder(checkout)
    found = {"refs/stash": plural(stashes, "stash", "stashes")} if (stashes := count_stashes(git)) else {}
    found |= dict(_other_refs(checkout))
    if is_bisecting(checkout):
        found["BISECT_LOG"] = "a bisect in progress"
    if settings := _own_settings(git, folder):
        found["config"] = f"git settings ({shorten(', '.join(settings), 200)})"
    if hooks := [path.name for path in folder.glob("hooks/*") if _is_own_hook(path)]:
        found["hooks"] = f"git hooks ({', '.join(sorted(hooks))})"
    if _own_excludes(checkout, folder):
        found["info/exclude"] = "patterns in .git/info/exclude"
    unknown = [path for path in folder.iterdir() if not _BOOKKEEPING.fullmatch(path.name)]
    unknown += [path for path in folder.glob("info/*") if path.name not in _USUAL_INFO]
    found |= {name: f".git/{name}" for name in sorted(path.relative_to(folder).as_posix() for path in unknown)}
    return {f".git/{name}": what for name, what in found.items()}


def count_stashes(git: Git) -> int:
    return len(git.run("stash", "list", "--format=%H").split())


def is_bisecting(checkout: Path) -> bool:
    return (git_folder(checkout) / "BISECT_LOG").exists()


def submodule_repos(folder: Path) -> Iterator[Path]:
    """The git folders of submodules, which stay when a submodule is removed."""
    for parent, folders, files in os.walk(folder / "modules"):
        if "HEAD" in files:
            folders.clear()
            yield Path(parent).resolve()


def _other_refs(checkout: Path) -> Iterator[tuple[str, str]]:
    rows = set(Git(checkout).run("for-each-ref", "--format=%(refname) %(objectname)").split("\n"))
    own = sorted(rows - {"", *noted(checkout, "remote-tags")})
    refs = [row.partition(" ")[0] for row in own if not row.startswith(_USUAL_REFS)]
    if tags := [ref.removeprefix("refs/tags/") for ref in refs if ref.startswith("refs/tags/")]:
        yield "refs/tags", f"{plural(len(tags), 'tag')} ({shorten(', '.join(tags), 100)})"
    yield from ((ref, ref) for ref in refs if not ref.startswith("refs/tags/"))


def _own_settings(git: Git, folder: Path) -> list[str]:
    """Only the first and last part of each key: its value and its middle can hold a password."""
    files = (file for file in (folder / "config", folder / "config.worktree") if file.exists())
    rows = (row for file in files for row in git.fields("config", "--file", file, "--list", "-z"))
    keys = (row.partition("\n")[0].split(".") for row in rows if not _USUAL_CONFIG.fullmatch(row))
    return list(dict.fromkeys(f"{key[0]}.{key[-1]}" for key in keys))


def _is_own_hook(path: Path) -> bool:
    if path.suffix == ".sample" or not path.is_file():
        return path.suffix != ".sample"
    lines = path.read_bytes().splitlines()
    return not (len(lines) == 3 and lines[2].startswith(b"git lfs "))  # Git LFS writes its hooks again by itself.


def _own_excludes(checkout: Path, folder: Path) -> set[str]:
    file = folder / "info/exclude"
    lines = file.read_text("utf-8", "surrogateescape").splitlines() if file.is_file() else []
    patterns = {line for line in lines if line.strip() and not line.startswith("#") and not names_tool_folder(line)}
    return patterns - set(noted(checkout, "ignored"))
