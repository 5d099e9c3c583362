"""Clean checkouts. A workspace's own have upstreams linked in, which no lockfile or release may pick up."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from polyharness.base.files import remove_tree
from polyharness.base.home import Cached
from polyharness.config import load_config
from polyharness.delivery.work import Work
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.git import Git
from polyharness.linking.consumer import Consumer
from polyharness.runner.running import Runner
from polyharness.session.local import LocalSession
from polyharness.workspace.checkout import status_rows
from polyharness.workspace.objects import nul_separated
from polyharness.workspace.scratch import borrow_objects, objects_folder

_ABANDONED_SECONDS = 7 * 24 * 3600


def _new_folder(local: LocalSession) -> Path:
    """It also clears away what killed runs left."""
    parent = local.home.cached(Cached.SCRATCH_CHECKOUTS).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    for folder in parent.iterdir():
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                remove_tree(folder)
    return Path(mkdtemp(prefix=f"{local.id}-", dir=parent))


@contextmanager
def clean_checkout(local: LocalSession, work: Work, commit: str, branch: str = "landing") -> Iterator[Runner]:
    """`commit`, with `origin` set to the real remote. It borrows the objects of the session's checkout."""
    folder = _new_folder(local)
    path, settings = folder / work.repo.folder, load_config(local.home).for_repo(work.repo)
    try:
        borrow_objects(work.git, path, work.address.url)
        Git(path).run("checkout", "--quiet", "-B", branch, work.git.commit_of(commit) or commit, "--")
        log = local.home.logs_of("land", local.id) / f"{work.repo.folder}.log"
        yield Runner.for_repo(work.name, settings, path, log)
    finally:
        remove_tree(folder)


@contextmanager
def consumer_at(local: LocalSession, work: Work, commit: str) -> Iterator[Consumer]:
    with clean_checkout(local, work, commit) as runner:
        yield Consumer(runner, tools=local.home.cached(Cached.TOOLS))


def edited_tree(work: Work, consumer: Consumer, *new: str) -> str:
    """Written to the session's checkout. Of what is untracked, it has only `new` files and those that locking adds."""
    git = Git(consumer.runner.folder).with_env(GIT_OBJECT_DIRECTORY=str(objects_folder(work.git)))
    if untouched := nul_separated(status_rows(consumer.runner.folder, "--untracked-files=no")[1]):
        git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=untouched)
    git.run("add", "--update")
    for glob in (glob for ecosystem in ECOSYSTEMS.values() for glob in ecosystem.releases.added_by_locking):
        git.attempt("add", "--all", "--", f":(glob)**/{glob}")
    if new:
        git.run("--literal-pathspecs", "add", "--force", "--", *new)
    return git.run("write-tree")
