"""A job remembers what git says of objects, and must never answer from what has since changed."""

import os
from contextlib import contextmanager

import pytest

from polyharness.base import job
from polyharness.base.activity import logged_to
from polyharness.base.files import remove_tree
from polyharness.base.job import Answers, Job
from polyharness.git import Git, origin_url
from polyharness.workspace import changes
from polyharness.workspace.changes import working_tree
from polyharness.workspace.scratch import copy_without_hooks, refs_for_a_copy
from tests.support.org import commit, git, write


@pytest.fixture
def repo(machine, tmp_path):
    git(tmp_path, "init", "--quiet", "--initial-branch", "main", "repo")
    commit(tmp_path / "repo", {"a": "one\n", "b": "one\n"})
    with Job().running():
        yield tmp_path / "repo"


@contextmanager
def started():
    """The git commands of the block."""
    commands = []
    with logged_to(lambda line: " git " in line and commands.append(line)):
        yield commands


def test_a_question_about_objects_is_asked_once(repo):
    first, second = git(repo, "rev-parse", "HEAD"), commit(repo, {"a": "two\n"})
    git(repo, "gc", "--quiet")
    with started() as commands:
        for _ in range(3):
            assert Git(repo).is_ancestor(first, "HEAD")
            assert not Git(repo).is_ancestor(second, first)
            assert Git(repo).commit_of("refs/heads/main") == second
            assert Git(repo).tree_of(second) == git(repo, "rev-parse", "HEAD^{tree}")
    assert len(commands) == 2


def test_a_commit_that_was_missing_is_found_once_it_is_fetched(repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, "other")
    new = commit(tmp_path / "other", {"a": "two\n"})
    assert (Git(repo).commit_of(new), Git(repo).is_ancestor("HEAD", new)) == (None, False)
    git(repo, "fetch", "--quiet", tmp_path / "other")
    assert (Git(repo).commit_of(new), Git(repo).is_ancestor("HEAD", new)) == (new, True)


@pytest.mark.parametrize("packed", [False, True])
def test_an_object_is_read_from_its_file_unless_that_is_damaged_or_replaced(repo, packed):
    first, second = git(repo, "rev-parse", "HEAD"), commit(repo, {"a": "two\n"})
    with started() as commands:
        assert Git(repo).tree_of(first) == git(repo, "rev-parse", f"{first}^{{tree}}")
    assert not commands
    git(repo, "replace", first, second)
    if packed:
        git(repo, "pack-refs", "--all")
    assert Git(repo).tree_of(first) == Git(repo).tree_of(second)
    (file := repo / ".git/objects" / second[:2] / second[2:]).chmod(0o644)
    file.write_bytes(file.read_bytes()[:30])
    assert Git(repo).loose("commit", second) is None


def test_a_commit_is_forgotten_with_its_repo(repo):
    old = Git(repo).commit_of("HEAD")
    remove_tree(repo)
    git(repo.parent, "init", "--quiet", "repo")
    assert Git(repo).commit_of(old) is None


def test_refs_are_followed_wherever_git_keeps_them(repo, tmp_path):
    git(repo, "tag", "--annotate", "--message", "One", "v1")
    first, tag = git(repo, "rev-parse", "HEAD", "v1").split()
    git(repo, "pack-refs", "--all")
    assert Git(repo).commit_of("HEAD") == Git(repo).commit_of("refs/tags/v1") == first
    second = commit(repo, {"a": "two\n"})
    assert Git(repo).commit_of("HEAD") == Git(repo).commit_of("main") == second
    assert Git(repo).is_ancestor(tag, second)
    assert Git(repo).commit_of("refs/heads/mai") is None
    git(repo, "branch", "a/b")
    with started() as commands:
        found = Git(repo).refs("refs/heads", "refs/tags/v", "refs/tags/v1")
    assert (found, commands) == ({"refs/heads/a/b": second, "refs/heads/main": second, "refs/tags/v1": tag}, [])
    git(repo, "symbolic-ref", "refs/heads/é", "refs/heads/main")
    assert Git(repo).refs("refs/heads", "refs/tags") == found | {"refs/heads/é": second}
    git(repo, "worktree", "add", "--quiet", "--detach", tmp_path / "linked", first)
    assert Git(tmp_path / "linked").commit_of("HEAD") == first


def test_the_working_tree_takes_one_process_until_a_file_changes(repo):
    write(repo, {"a": "two\n", "b": None, "new": "new\n"})
    before, times = working_tree(repo), (repo / "a").stat()
    with started() as commands:
        assert working_tree(repo) == before
    assert len(commands) == 1
    write(repo, {"a": "TWO\n"})
    os.utime(repo / "a", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert git(repo, "show", f"{working_tree(repo)}:a") == "TWO"


def test_an_edit_that_came_and_went_while_the_tree_was_read_does_not_last(repo, monkeypatch):
    write(repo, {"a": "two\n"})
    with monkeypatch.context() as patch:
        patch.setattr(changes, "strays_among", lambda *_: write(repo, {"b": "for a moment\n"}) or {})
        working_tree(repo)
    write(repo, {"b": "one\n"})
    assert git(repo, "show", f"{working_tree(repo)}:b") == "one"


def test_a_long_job_forgets(monkeypatch):
    answers = Answers()
    for number in range(40):
        answers.put(number, bytes(1 << 20))
    assert (answers.get(0), bool(answers.get(39))) == (None, True)
    monkeypatch.setattr(job.time, "time", lambda: float("inf"))
    assert answers.get(39) is None


@pytest.mark.parametrize("url", ["https://git.example/ui.git", '/a "b"/c\\d#e;f'])
def test_a_throwaway_copy_has_the_tags_and_the_remote_of_a_clone(repo, tmp_path, url):
    git(repo, "tag", "--annotate", "--message", "One", "v1")
    for copy in (tmp_path / "first", tmp_path / "second"):
        copy_without_hooks(Git(repo), copy, url, refs_for_a_copy(Git(repo)))
        assert git(copy, "describe", "origin/main") == "v1"
        assert git(copy, "remote", "get-url", "origin") == origin_url(copy) == url
