"""Getting commits to a worker: it fetches what was pushed, and is sent the rest, unless a store would be denied it."""

import hashlib
import tempfile
from collections.abc import Mapping, MutableMapping, Sequence
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.git import NO_HOOKS, Git, GitError, origin_url
from polyharness.redaction import Redactor
from polyharness.repos.address import Address
from polyharness.repos.mirrors import held_mirror
from polyharness.verify.units.model import Parcel
from polyharness.workspace.limits import LARGEST_FILE
from polyharness.workspace.objects import GITLINK, as_lines
from polyharness.workspace.snapshot.model import File, Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.withhold import withhold
from polyharness.workspace.submodules import is_checked_out

_RUN_HERE = "Or run without --on, to test it on this machine."


class WithheldError(PolyError):
    pass


def wrap(
    name: str, checkout: Path, url: str, commits: Sequence[str], redactor: Redactor, packs: MutableMapping[str, bytes]
) -> Parcel:
    """Its pack is added to `packs`. A part of a tree would be tested for nothing, so all of it goes or none."""
    git, commits = Git(checkout).with_env(GIT_NO_REPLACE_OBJECTS="1"), list(dict.fromkeys(commits))
    unpushed, pushed = _history(git, commits)
    digest = None
    if unpushed:
        if not pushed:
            raise WithheldError(f"{name} is not based on any pushed commit.", hint=f"Push it. {_RUN_HERE}")
        _refuse_secrets(name, checkout, unpushed, pushed[0], redactor)
        wanted = as_lines([*commits, *(f"^{commit}" for commit in pushed)])
        pack = git.read("pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset", stdin=wanted)
        if len(pack) > LARGEST_FILE:
            reason = f"The unpushed work in {name} is {len(pack) / 1e6:,.0f} MB, which is too large to send to workers."
            raise WithheldError(reason, hint=f"Add generated files to .gitignore. {_RUN_HERE}")
        packs[digest := hashlib.sha256(pack).hexdigest()] = pack
    submodules = {
        path: wrap(f"{name}/{path}", checkout / path, origin_url(checkout / path) or "", pins, redactor, packs)
        for path, pins in _submodule_pins(checkout, commits).items()
    }
    return Parcel(url=Address.parse(url).url, pushed=pushed, pack=digest, submodules=submodules)


def _history(git: Git, commits: list[str]) -> tuple[list[str], list[str]]:
    """Those of the commits under `commits` that the remote lacks, and those of its own that they rest on."""
    if set(commits) <= set(git.refs(git.tracking().rstrip("/")).values()):
        return [], commits
    rows = git.run("rev-list", "--boundary", *commits, "--not", f"--remotes={git.remote()}", "--").split()
    unpushed = [row for row in rows if row[0] != "-"]
    pushed = [*(one for one in commits if one not in unpushed), *(row[1:] for row in rows if row[0] == "-")]
    return unpushed, list(dict.fromkeys(pushed))


def _refuse_secrets(name: str, checkout: Path, unpushed: list[str], anchor: str, redactor: Redactor) -> None:
    git = Git(checkout)
    # A secret that a file had before it was moved is not new.
    gone: dict[str, File | None] = dict.fromkeys(git.changes(anchor, unpushed[0], "--diff-filter=D"))
    head = git.commit_of("HEAD")
    latest_pushed = next(iter(_history(git, [head])[1]), anchor) if head else anchor
    with tempfile.TemporaryDirectory() as scratch:
        objects = SnapshotObjects(Path(scratch), checkout, "HEAD")
        snapshot = Snapshot(base=latest_pushed, anchor=anchor, head=anchor, branch=None, commits=unpushed, files=gone)
        found = withhold(objects, snapshot, redactor, shared=None, allowed=lambda path: False, session_branch="")
    if withheld := found.withheld:
        path, why = next(iter(withheld.items()))
        why = why.removeprefix("in an unpushed commit, ").partition(", so ")[0]
        more = f" The same applies to {plural(len(withheld) - 1, 'other file')} too." if len(withheld) > 1 else ""
        reason = redactor.redact(f"{name}/{path} is withheld from workers: {why}.{more}")
        raise WithheldError(reason, hint=f"Remove it, or have git ignore it. {_RUN_HERE}")


def _submodule_pins(checkout: Path, commits: list[str]) -> dict[str, list[str]]:
    """Those that this machine has. A worker asks the remote for the others, as this machine would."""
    pins: dict[str, list[str]] = {}
    for commit in commits if (checkout / ".gitmodules").exists() else ():
        for path, (mode, _, pin) in Git(checkout).entries("ls-tree", "-r", "-z", commit):
            if mode == GITLINK and is_checked_out(checkout, path) and Git(checkout / path).commit_of(pin):
                pins.setdefault(path, []).append(pin)
    return pins


def unwrap(home: Home, parcel: Parcel, packs: Mapping[str, bytes], path: Path, head: str | None = None) -> None:
    """Make `path` a clone that has the parcel's commits, with `head` checked out. It stays for the next parcel."""
    git = Git(path)
    is_new = not (path / ".git").is_dir()
    if is_new or not all(map(git.commit_of, parcel.pushed)):
        _fetch(home, parcel, path, is_new=is_new)
    if parcel.pack and not (marker := path / ".git" / f"poly-{parcel.pack}").exists():
        try:
            git.run("index-pack", "--stdin", "--strict", stdin=packs.get(parcel.pack, b""))
        except GitError as error:
            raise PolyError(f"The work in {parcel.url} is damaged or unsafe: {error.cause}") from error
        marker.touch()
    if head and (is_new or git.pinned("HEAD") != head):
        (path / ".git/index.lock").unlink(missing_ok=True)  # Of a worker that was killed.
        git.run(*NO_HOOKS, "checkout", "--quiet", "--force", "--detach", head, "--")
    for name, inner in parcel.submodules.items():
        if (path / name).resolve() != path.resolve() / name:
            raise PolyError(f"The submodule {name} would be written through a symlink.")
        unwrap(home, inner, packs, path / name)


def _fetch(home: Home, parcel: Parcel, path: Path, *, is_new: bool) -> None:
    address = Address.parse(parcel.url)
    with held_mirror(home, address) as mirror:
        if not (mirror.exists() and all(map(mirror.git.commit_of, parcel.pushed))):
            if not (address.host or Path(address.path).exists()):
                hint = f"Push it to a git host that the workers can reach. {_RUN_HERE}"
                raise PolyError(f"{address.url} is a folder, and the worker does not have it.", hint=hint)
            mirror.refresh()
        if lost := next((commit for commit in parcel.pushed if not mirror.find_commit(commit)), None):
            hint = f"If its history was rewritten, run `poly update`. {_RUN_HERE}"
            raise PolyError(f"The worker cannot find commit {lost[:10]} in {address.url}.", hint=hint)
        if not is_new:
            refs = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*", *parcel.pushed)
            options = ("--quiet", "--prune", "--no-auto-gc", "--no-recurse-submodules", "--update-shallow")
            Git(path).run(*NO_HOOKS, "fetch", *options, "--", mirror.path, *refs)
            return
        remove_tree(draft := path.with_name(f".{path.name}.new"))
        Git().run("clone", "--quiet", "--no-checkout", "--template=", "--origin", "origin", "--", mirror.path, draft)
    Git(draft).run("remote", "set-url", "--", "origin", address.url)
    remove_tree(path)
    draft.rename(path)
