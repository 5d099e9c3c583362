"""Throwaway checkouts of a consumer and its upstreams, with the dependencies installed.

Experiments whose manifests are the same share one, and only move its checkouts. Results are kept in it, so they hold
for the very dependencies that it resolved, and go when it goes.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from polyharness.base.files import remove_tree, write_atomically
from polyharness.ecosystems.base import Installed, Proof
from polyharness.ecosystems.registry import environment_patterns
from polyharness.git import NO_HOOKS, Git, GitError, origin_url
from polyharness.linking.installation import Installation
from polyharness.linking.preparing import copy_files
from polyharness.linking.steps import SuiteResult
from polyharness.linking.testing import Cover, SuiteRuns
from polyharness.verify.change import RepoUnderTest
from polyharness.workspace.scratch import copy_without_hooks, refs_for_a_copy
from polyharness.workspace.submodules import is_checked_out, submodule_pins


def put_at(subject: RepoUnderTest, tree: str, path: Path) -> list[str]:
    """Make `path` a checkout of exactly `tree`, as one commit on the subject's base. Returns missing submodules."""
    git = Git(path)
    if not path.exists():
        copy_without_hooks(Git(subject.checkout), path, subject.url, subject.refs)
    git.run(*NO_HOOKS, "checkout", "--quiet", "--force", "--detach", subject.commit_with(tree), "--")
    return _put_submodules(path, subject.checkout)


def clean(path: Path, *, sparing_before: int | None) -> None:
    """Remove what earlier builds and test runs left. What was installed stays.

    Only config knows what its own command installs. There, whatever has not been written since that time stays too.
    """
    installed = [f"--exclude={pattern}" for pattern in environment_patterns()]
    if sparing_before is None:
        Git(path).run("clean", "-ffdxq", *installed)
        return
    environments = {PurePosixPath(pattern).name for pattern in environment_patterns()}
    for other in (path / name for name in Git(path).fields("ls-files", "-z", "--others", "--directory")):
        inside = () if other.name in environments else (other, *(() if other.is_symlink() else other.rglob("*")))
        if any(
            one.lstat().st_mtime_ns >= sparing_before and not environments & set(one.relative_to(path).parts)
            for one in inside
        ):
            remove_tree(other)


def _put_submodules(path: Path, source: Path) -> list[str]:
    """Each from the session's own copy where there is one. That needs no network, and has what is not pushed."""
    if not (path / ".gitmodules").exists():
        return []
    missing = []
    for name, commit in submodule_pins(path).items():
        if is_checked_out(source, name) and (git := Git(source / name)).commit_of(commit):
            if not (path / name / ".git").exists():
                copy_without_hooks(git, path / name, origin_url(source / name) or "", refs_for_a_copy(git))
            Git(path / name).run(*NO_HOOKS, "checkout", "--quiet", "--force", "--detach", commit, "--")
            Git(path / name).run("clean", "-ffdxq")
            missing += [f"{name}/{inner}" for inner in _put_submodules(path / name, source / name)]
            continue
        try:
            Git(path).run("--literal-pathspecs", "submodule", "update", "--init", "--recursive", "--", name)
        except GitError:
            remove_tree(path / name)  # It may be at another experiment's commit.
            (path / name).mkdir()
            missing.append(name)
    return missing


@dataclass(frozen=True)
class TestEnvironment:
    folder: Path

    def checkout(self, subject: RepoUnderTest) -> Path:
        return self.folder / "repos" / subject.folder

    @property
    def is_whole(self) -> bool:
        return (self.folder / "trees.json").exists()

    def prepare(self, installation: Installation, trees: Mapping[RepoUnderTest, str]) -> None:
        """Put each checkout at its tree, with nothing left of an earlier run, and install or refresh."""
        before, lacking = self._load("trees"), self._load("lacking") or {}
        ready_at = (self.folder / "trees.json").stat().st_mtime_ns if before else 0
        self.spoil()
        if before is None:
            self.forget()
        moved = [
            one for one, tree in trees.items() if one.name == installation.repo or (before or {}).get(one.name) != tree
        ]
        self._save("lacking", lacking | {one.name: put_at(one, trees[one], self.checkout(one)) for one in moved})
        for path in map(self.checkout, moved if before else ()):
            is_set_up_by_config = path == installation.checkout and installation.own_setups
            clean(path, sparing_before=ready_at if is_set_up_by_config else None)
        copy_files(installation.checkout, installation.settings.copy_files)
        if before is None:
            installation.install()
            self._save("installed", installation.installed())
            self._save("versions", {"twin": str(installation.twin), "versions": installation.versions()})
        else:
            replace(installation, twin=None).refresh()
        self._save("trees", {subject.name: tree for subject, tree in trees.items()})

    def lacking(self) -> dict[str, list[str]]:
        """By repo, the submodules that could not be had."""
        return dict(self._load("lacking") or {})

    def strays_from(self, other: "TestEnvironment") -> bool:
        """Whether it has other versions of some released package, and was not made from `other`."""
        own, others = (one._load("versions") or {"versions": {}} for one in (self, other))
        differs = any(others["versions"].get(name, version) != version for name, version in own["versions"].items())
        return differs and not own["twin"].startswith(str(other.folder))

    def forget(self) -> None:
        """Its results too."""
        remove_tree(self.folder / "repos")
        for stale in self.folder.glob("*.json"):
            stale.unlink()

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
            suites, proofs = [SuiteResult(**one) for one in saved["suites"]], [Proof(**one) for one in saved["proofs"]]
            covers = [Cover(**one) for one in saved["covers"]]
            return SuiteRuns(**saved | {"suites": suites, "proofs": proofs, "covers": covers})
        return None

    def _save(self, name: str, content: object) -> None:
        write_atomically(self.folder / f"{name}.json", json.dumps(content))

    def _load(self, name: str) -> Any:
        with suppress(OSError, ValueError):
            return json.loads((self.folder / f"{name}.json").read_bytes())
        return None
