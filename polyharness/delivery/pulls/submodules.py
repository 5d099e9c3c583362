"""A commit that pins a submodule is of use to others only if the submodule's remote has the commit that is pinned."""

import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import without_credentials
from polyharness.delivery.work import Work
from polyharness.forges import ForgeError
from polyharness.forges.tokens import git_credentials
from polyharness.git import Git, GitError
from polyharness.repos.address import Address
from polyharness.workspace.objects import GITLINK

_ANSWER_SECONDS = 60
_URL = re.compile(r"(?P<host>\w[\w+.-]*://[^/]*/|[^/]*:)?(?P<path>.*)")


@dataclass(frozen=True)
class _Pin:
    folder: Path
    commit: str
    url: str | None


def check_pins(work: Work, head: str, base: str) -> None:
    """Refuses a `head` that cannot be cloned with its submodules, through a pin that it has changed from `base`."""
    assert work.checkout is not None
    for pin in _changed_pins(work.checkout, work.address.url, work.git.merge_base(head, base), head):
        name = pin.folder.relative_to(work.checkout)
        if pin.url is None:
            raise PolyError(
                f"{work.name} pins {name} as a submodule, but .gitmodules gives no address for it.",
                hint=f"Add it with `git submodule add`, or remove it with `git rm --cached {name}`, and commit that.",
            )
        if not _is_on_remote(work, pin, pin.url):
            raise PolyError(
                f"{work.name} pins its submodule {name} at {pin.commit[:10]}, "
                f"which is on no branch or tag of {without_credentials(pin.url)}.",
                hint=f"Push that commit from {pin.folder}, or pin another, and run the command again.",
            )


def _changed_pins(folder: Path, url: str, before: str | None, after: str) -> Iterator[_Pin]:
    """Also those inside a submodule, where it is checked out."""
    git = Git(folder)
    span = (before or git.run("mktree", stdin=b""), after)
    changes = git.about(*span).changes(*span, "--ignore-submodules=none")
    paths = [path for path, details in changes.items() if details[1] == GITLINK]
    if not paths and ".gitmodules" not in changes:
        return
    urls, old_urls = _addresses(git, after), _addresses(git, before) if before else {}
    for path in dict.fromkeys((*paths, *(path for path in urls if urls[path] != old_urls.get(path)))):
        if commit := git.attempt("rev-parse", "--verify", "--quiet", f"{after}:{path}"):
            old = git.attempt("rev-parse", "--verify", "--quiet", f"{before}:{path}") if before else None
            pin = _Pin(folder / path, commit, _resolved(urls[path], url) if path in urls else None)
            yield pin
            if pin.url and (pin.folder / ".git").exists() and (inner := Git(pin.folder)).commit_of(commit):
                yield from _changed_pins(pin.folder, pin.url, old and inner.commit_of(old), commit)


def _addresses(git: Git, commit: str) -> Mapping[str, str]:
    """By path."""
    listing = git.attempt("config", "-z", "--blob", f"{commit}:.gitmodules", "--list") or ""
    settings = {key: value for key, _, value in (entry.partition("\n") for entry in listing.split("\0"))}
    names = (key.removesuffix(".path") for key in settings if key.endswith(".path"))
    return {settings[f"{name}.path"].rstrip("/"): url for name in names if (url := settings.get(f"{name}.url"))}


def _resolved(url: str, superproject: str) -> str:
    parts = _URL.fullmatch(superproject)
    if not (url.startswith(("./", "../")) and parts):
        return url
    return (parts["host"] or "") + posixpath.normpath(f"{parts['path']}/{url}")


def _is_on_remote(work: Work, pin: _Pin, url: str) -> bool:
    try:
        try:
            return _ask_remote(pin, url, {})
        except GitError:
            return _ask_remote(pin, url, git_credentials(work.forges.config, Address.parse(url).host))
    except GitError as error:
        shown = without_credentials(url)
        raise ForgeError(
            f"Cannot tell whether {shown} has the commit that {work.name} pins: {error.cause}",
            hint=f"Check that `git ls-remote {shown}` works without a prompt, and run the command again.",
        ) from error


def _ask_remote(pin: _Pin, url: str, credentials: Mapping[str, str]) -> bool:
    """The submodule's tracking branches cannot tell: they may be stale, or those of a fork."""
    with tempfile.TemporaryDirectory() as scratch:
        format = "sha256" if len(pin.commit) == 64 else "sha1"
        Git().run("init", "--quiet", "--bare", f"--object-format={format}", scratch)
        git = Git(Path(scratch)).with_env(GIT_DIR=scratch, **credentials)
        if pin.commit in git.run("ls-remote", "--heads", "--tags", "--", url, timeout=_ANSWER_SECONDS).split():
            return True
        git.run("remote", "add", "--", "origin", url)
        git.run("fetch", "--quiet", "--tags", "--filter=tree:0", "origin")
        return pin.commit in git.run("rev-list", "--all").split()
