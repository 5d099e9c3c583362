"""Checking a restored checkout against the snapshot that it should match."""

from collections.abc import Iterator, Mapping

from polyharness.git import Git
from polyharness.workspace.limits import over_the_limit
from polyharness.workspace.snapshot.capture import capture, carrying
from polyharness.workspace.snapshot.model import Snapshot
from polyharness.workspace.snapshot.objects import SnapshotObjects
from polyharness.workspace.snapshot.sparse import PATTERNS
from polyharness.workspace.submodules import is_checked_out


def differences(objects: SnapshotObjects, wanted: Snapshot) -> dict[str, str]:
    """Where the checkout does not match the hashes in `wanted`, and what `wanted` left out: a reason for each path."""
    found = capture(objects, wanted.base, also=wanted.files)
    unread = {path: one for path, one in wanted.oversized.items() if not one.is_carried}
    found = carrying(
        objects, found, [path for path in found.oversized if wanted.files.get(path) and path not in unread]
    )
    result = {path: f"left out: {reason}" for path, reason in wanted.left_out.items()}
    if (found.head, found.branch) != (wanted.head, wanted.branch):
        result["HEAD"] = "it is not where it was"
    if found.sparse != wanted.sparse:
        result[f".git/{PATTERNS}"] = "the sparse checkout's settings differ"
    comparisons: list[tuple[Mapping[str, object], Mapping[str, object], str]] = [
        (wanted.index, found.index, "what is staged differs"),
        (wanted.flags, found.flags, "its flags in the index differ"),
        (wanted.files, {path: found.files.get(path) for path in wanted.files}, "it could not be written as it was"),
    ]
    for expected, actual, reason in comparisons:
        result |= {path: reason for path in {*expected, *actual} if expected.get(path) != actual.get(path)}
    result |= {path: f"left out: {over_the_limit(one.size)}" for path, one in unread.items()}
    for name, blob in wanted.operation.items():
        if found.operation.get(name) != blob:
            result[f".git/{name}"] = "what could run a command or move a ref was left out"
    result |= {**dict(_branches(objects, wanted, found)), **dict(_submodules(objects, wanted, found))}
    return dict(sorted(result.items()))


def _branches(objects: SnapshotObjects, wanted: Snapshot, found: Snapshot) -> Iterator[tuple[str, str]]:
    for name in {*wanted.branches, *found.branches} - {wanted.branch}:
        ref, tip = f"refs/heads/{name}", wanted.branches.get(name)
        if tip is None:
            yield f".git/{ref}", "the branch is only here"
        elif tip != (found.branches.get(name) or Git(objects.repo).commit_of(ref)):
            yield f".git/{ref}", f"the branch was at {tip}"


def _submodules(objects: SnapshotObjects, wanted: Snapshot, found: Snapshot) -> Iterator[tuple[str, str]]:
    for path, commit in wanted.submodules.items():
        if found.submodules.get(path) != commit:
            yield path, f"the submodule was at {commit or 'its pin'}; fetch that commit and check it out there"
        elif path in wanted.submodule_packs and not is_checked_out(objects.repo, path):
            yield path, "the submodule is not checked out here, so its unpushed commits were not added"
