"""A stand: throwaway checkouts of a consumer and its upstreams, with the dependencies installed.

Experiments whose manifests are the same share a stand, and only move its checkouts. Results are kept in the stand, so
they hold for the very dependencies that it resolved, and go when it goes.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from polyharness.base.files import remove_tree, write_atomically
from polyharness.ecosystems.base import Installed, Proof
from polyharness.ecosystems.registry import ECOSYSTEMS, environment_patterns
from polyharness.git import NO_HOOKS, Git
from polyharness.linking.installation import Installation
from polyharness.linking.preparing import add_submodules, copy_files
from polyharness.linking.suites import SuiteResult, SuiteRuns
from polyharness.verify.change import RepoUnderTest
from polyharness.workspace.scratch import copy_without_hooks


def put_at(subject: RepoUnderTest, tree: str, path: Path) -> None:
    """Make `path` a checkout of exactly `tree`, as one commit on the subject's base."""
    git = Git(path)
    if not path.exists():
        copy_without_hooks(Git(subject.checkout), path, subject.url, subject.refs)
    git.run(*NO_HOOKS, "checkout", "--quiet", "--force", "--detach", subject.commit_with(tree), "--")
    if (path / ".gitmodules").exists():
        _prefer_local_submodules(git, subject.checkout)
        add_submodules(path, move=True)


def clean(path: Path, *, keeping: Iterable[str] | None) -> None:
    """Remove what earlier builds and test runs left. With None, all ignored files stay but bytecode."""
    if keeping is None:
        Git(path).run("clean", "-ffdq")
        for one in (one for one in ECOSYSTEMS.values() if one.bytecode):
            installed = (f"--exclude={pattern}" for pattern in one.environment)
            Git(path).run("clean", "-fdxq", *installed, "--", f":(glob)**/{one.bytecode}/**")
    else:
        Git(path).run("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in keeping))


def _prefer_local_submodules(git: Git, source: Path) -> None:
    """They need no network, and they have the commits that were not pushed."""
    rows = git.attempt("config", "--null", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$") or ""
    for key, _, folder in (row.partition("\n") for row in rows.split("\0") if row):
        if (source / folder / ".git").exists():
            git.run("config", f"{key.removesuffix('path')}url", source / folder)


@dataclass(frozen=True)
class TestEnvironment:
    folder: Path

    def checkout(self, subject: RepoUnderTest) -> Path:
        return self.folder / "repos" / subject.folder

    def prepare(self, installation: Installation, trees: Mapping[RepoUnderTest, str]) -> None:
        """Put each checkout at its tree, and install or refresh. `trees.json` exists only while the stand is whole."""
        wanted = {subject.name: tree for subject, tree in trees.items()}
        before = self._load("trees")
        if before == wanted:
            return
        self.spoil()
        if before is None:
            remove_tree(self.folder / "repos")
            for stale in self.folder.glob("*.json"):
                stale.unlink()
        for subject, tree in trees.items():
            put_at(subject, tree, self.checkout(subject))
        if before is None:
            copy_files(installation.checkout, installation.settings.copy_files)
            installation.install()
            self._save("installed", installation.installed())
        else:
            for path in map(self.checkout, trees):
                is_set_up_by_config = path == installation.checkout and installation.own_setups
                clean(path, keeping=None if is_set_up_by_config else environment_patterns())
            copy_files(installation.checkout, installation.settings.copy_files)
            installation.refresh()
        self._save("trees", wanted)

    def spoil(self) -> None:
        """Have the next experiment start from nothing."""
        (self.folder / "trees.json").unlink(missing_ok=True)

    def clear(self) -> None:
        """Free its disk space. Its results hold until it is next prepared."""
        self.spoil()
        remove_tree(self.folder / "repos")

    def installed(self) -> list[Installed] | None:
        saved = self._load("installed")
        return None if saved is None else [Installed(*one) for one in saved]

    def remember(self, key: str, runs: SuiteRuns) -> None:
        self._save(key, asdict(runs))

    def recall(self, key: str) -> SuiteRuns | None:
        with suppress(KeyError, TypeError):
            saved = self._load(key)
            return SuiteRuns([SuiteResult(**one) for one in saved["suites"]], [Proof(**one) for one in saved["proofs"]])
        return None

    def _save(self, name: str, content: object) -> None:
        write_atomically(self.folder / f"{name}.json", json.dumps(content))

    def _load(self, name: str) -> Any:
        with suppress(OSError, ValueError):
            return json.loads((self.folder / f"{name}.json").read_bytes())
        return None
