"""Every call to git. None can wait for a prompt, and a failure says what git said."""

import os
import re
import signal
import subprocess
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

from polyharness.base.activity import timed
from polyharness.base.errors import PolyError
from polyharness.base.git_files import OBJECT_ID, read_loose_object, read_ref, read_refs, stamp
from polyharness.base.job import current_job
from polyharness.base.text import without_credentials

Argument = str | os.PathLike[str]

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",  # Reading must not rewrite the index of a checkout that someone is using.
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",  # `ext::` and its kin would run a URL as a command.
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
}
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false")
# What git says of an object changes with these: a new clone, a gc, other settings, or a history that is cut or grafted.
_SHAPING = ("config", "objects/info", "packed-refs", "shallow", "refs/replace", "info/grafts", "info/attributes")
_RELOCATING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_REPLACE_REF_BASE")
_USUAL_REMOTE = re.compile(r'^\[remote "(\w[\w.-]*)"\]\n\turl = ("?)([^\s"\\#;]+)\2$', re.MULTILINE)
_NAMING_A_REMOTE = ("checkout.defaultremote", "branch.main.remote", "branch.master.remote", "clone.defaultremotename")
_ABOUT_REMOTES = rf"^(remote\.[^-].*\.url|{'|'.join(_NAMING_A_REMOTE)})$"
# From a fetch, from a push, and from an older git's push to an empty repo.
_HASH_MISMATCH = re.compile("mismatched algorithms|support this repository's hash algorithm|unexpected capabilities")
_WITH_HOOKS = {"am", "checkout", "cherry-pick", "commit", "merge", "pull", "push", "rebase", "revert", "switch"}


class GitError(PolyError):
    def __init__(self, arguments: Sequence[str], status: int, stderr: str) -> None:
        self.status = status
        self.stderr = without_credentials(stderr).strip()
        self.cause = _first_complaint(self.stderr) or f"exit status {status}"
        super().__init__(f"git {_subcommand(arguments)} failed: {self.cause}")

    @property
    def is_hash_mismatch(self) -> bool:
        """One side of a fetch or a push uses SHA-1, and the other SHA-256."""
        return _HASH_MISMATCH.search(self.stderr) is not None


@dataclass(frozen=True)
class Git:
    """git in one repository. With no path, git in no repository at all."""

    path: Path | None = None
    env: Mapping[str, str] | None = None
    bare: bool = False
    """It is named to git outright, as `safe.bareRepository=explicit` asks, so it must be a repo that was meant."""
    memory_key: Hashable = None
    """Set by `about`."""

    @classmethod
    def at(cls, path: Path) -> Self:
        """A checkout or a bare repo that poly made or the person named, never a folder that came in a clone."""
        if not is_bare(path):
            return cls(path)
        if path.stat().st_uid != os.getuid():
            # git checks `safe.directory` only for a repo that it finds itself, so it is asked to, and nothing more.
            cls(path).run("-c", "safe.bareRepository=all", "rev-parse", "--git-dir")
        return cls(path, bare=True)

    @classmethod
    def containing(cls, folder: Path) -> Self | None:
        """The checkout that `folder` is in."""
        top = cls(env={"GIT_CEILING_DIRECTORIES": ""}).attempt("-C", folder, "rev-parse", "--show-toplevel")
        return cls(Path(top)) if top else None

    def with_env(self, **variables: str) -> Self:
        return replace(self, env={**(self.env or {}), **variables}, memory_key=None)

    def about(self, *revisions: str, files: Sequence[str] = ()) -> Self:
        """For questions that `revisions` settle. If all are object ids, the job remembers each answer but a failure.

        An answer lasts only while `files`, in the git folder, stay as they are.
        """
        if not (folder := self._usual_folder()) or not all(map(OBJECT_ID.fullmatch, revisions)):
            return replace(self, memory_key=None)
        stamps = tuple(stamp(f"{folder}/{name}") for name in (*_SHAPING, *files))
        return replace(self, memory_key=(folder, frozenset((self.env or {}).items()), revisions, stamps))

    def pinned(self, revision: str) -> str:
        """The object id of HEAD or of a full ref name, if git's files give it in their usual form. Else `revision`."""
        return ((folder := self._usual_folder()) and read_ref(folder, revision)) or revision

    def refs(self, *prefixes: str) -> dict[str, str]:
        """The object id of each ref that is one of `prefixes`, or lies under one."""
        with suppress(OSError, ValueError):
            if (folder := self._usual_folder()) and (found := read_refs(folder, prefixes)) is not None:
                return found
        rows = (
            replace(self, memory_key=None)
            .run("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
            .split("\n")
        )
        return {ref: id for ref, _, id in (row.partition(" ") for row in rows if row)}

    def loose(self, kind: str, id: str) -> bytes | None:
        """A small object that has a file of its own, as a session's new ones do. None means: ask git."""
        return read_loose_object(folder, kind, id) if (folder := self._usual_folder()) else None

    def message_if_on(self, commit: str, parent: str) -> str | None:
        """The message of a new commit that has `parent` alone under it. None means no, or else: ask git."""
        headers, _, message = (self.loose("commit", commit) or b"").partition(b"\n\n")
        is_on_it = re.findall(rb"(?m)^(?:parent|encoding) (.*)", headers) == [os.fsencode(parent)]
        is_cut = any(Path(self._usual_folder() or "", name).exists() for name in ("shallow", "info/grafts"))
        return os.fsdecode(message) if is_on_it and not is_cut else None

    def has_no_log(self, ref: str) -> bool:
        """True only where git's files show that, as they do for the tracking branches of a new clone."""
        folder = self._usual_folder()
        return folder is not None and not any((folder / name).exists() for name in ("reftable", f"logs/{ref}"))

    def run(self, *arguments: Argument, stdin: bytes | None = None, timeout: float | None = None) -> str:
        """The output as text, less its final newline. Names that are not UTF-8 survive a round trip."""
        return os.fsdecode(self.read(*arguments, stdin=stdin, timeout=timeout)).removesuffix("\n")

    def read(self, *arguments: Argument, stdin: bytes | None = None, timeout: float | None = None) -> bytes:
        if self.memory_key is None:
            return self._read(arguments, stdin, timeout)
        (job := current_job()).pause()
        return job.answers.to(
            (self.memory_key, *_words(arguments), stdin), lambda: self._read(arguments, stdin, timeout)
        )

    def _read(self, arguments: Sequence[Argument], stdin: bytes | None, timeout: float | None) -> bytes:
        with self.process(*arguments, stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE) as process:
            try:
                output, complaint = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                raise GitError(_words(arguments), -1, f"no answer in {timeout:g} seconds") from None
        if process.returncode:
            current_job().pause()  # A git that was ended has not answered no.
            raise GitError(_words(arguments), process.returncode, (complaint or output).decode(errors="replace"))
        return output

    def attempt(self, *arguments: Argument) -> str | None:
        """Like `run`, for questions that git answers with its exit status: None means no."""
        try:
            return self.run(*arguments)
        except GitError:
            return None

    def fields(self, *arguments: Argument) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.read(*arguments)).split("\0")[:-1]

    def entries(self, *arguments: Argument) -> list[tuple[str, list[str]]]:
        """Each path that `ls-tree -z` or `ls-files -z --stage` lists, with the words before it."""
        return [(path, about.split()) for about, _, path in (row.partition("\t") for row in self.fields(*arguments))]

    def changes(self, old: str, new: str, *options: str) -> dict[str, list[str]]:
        """For each path that differs between two trees: its old and new mode, its old and new id, and a letter."""
        fields = self.fields("diff-tree", "-r", "-z", "--no-renames", *options, old, new, "--")
        return {path: about[1:].split() for about, path in zip(fields[::2], fields[1::2], strict=True)}

    def commit_of(self, revision: str) -> str | None:
        if OBJECT_ID.fullmatch(id := self.pinned(revision)):
            return next(iter(self._commit_and_tree(id)), None)
        return self.about(id).attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{id}^{{commit}}")

    def tree_of(self, revision: str) -> str:
        if OBJECT_ID.fullmatch(id := self.pinned(revision)) and (found := self._commit_and_tree(id)):
            return found[1]
        return self.about(id).run("rev-parse", "--verify", "--end-of-options", f"{id}^{{tree}}")

    def merge_base(self, one: str, other: str) -> str | None:
        ids = sorted(map(self.pinned, (one, other)))
        if ids[0] == ids[1]:
            return self.commit_of(ids[0])
        for parent, child in (ids, ids[::-1]):
            if self.message_if_on(child, parent) is not None:
                return parent
        return self.about(*ids).attempt("merge-base", "--end-of-options", *ids)

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        """A commit that is missing makes it a no, which is not remembered."""
        ancestor, descendant = self.pinned(ancestor), self.pinned(descendant)
        if OBJECT_ID.fullmatch(ancestor) and OBJECT_ID.fullmatch(descendant):
            fork = self.merge_base(ancestor, descendant)  # It also answers the question the other way round.
            return fork is not None and (fork == ancestor or fork == self.commit_of(ancestor))  # The id may be a tag's.
        git = self.about(ancestor, descendant)
        return git.attempt("merge-base", "--is-ancestor", "--end-of-options", ancestor, descendant) is not None

    def commit_tree(self, tree: str, parents: Sequence[str], message: str) -> str:
        """A commit on no branch. Left to itself, `git commit-tree` ignores the person's wish to sign."""
        signing = ["--gpg-sign"] if self.signs_commits() else []
        lineage = [word for parent in parents for word in ("-p", parent)]
        return self.run("commit-tree", *signing, *lineage, tree, stdin=f"{message}\n".encode(errors="surrogateescape"))

    def signs_commits(self) -> bool:
        return self.attempt("config", "--type=bool", "commit.gpgSign") == "true"

    def branch(self) -> str | None:
        """The branch that HEAD names, or None when it is detached."""
        ref = self.attempt("symbolic-ref", "--quiet", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else None

    def remote(self) -> str:
        """The name of the remote that this clone stands for. It is `origin` in those that poly makes."""
        with suppress(OSError, ValueError):
            if not self.path or '[remote "origin"]\n\turl' in (self.path / ".git/config").read_text():
                return "origin"
        return _origin(self.path)[0] if self.path else "origin"

    def tracking(self, branch: str = "") -> str:
        """The ref that follows that remote's branch. With no branch, how all of them start."""
        return f"refs/remotes/{self.remote()}/{branch}"

    @contextmanager
    def process(
        self, *arguments: Argument, stdin: int | BinaryIO = subprocess.DEVNULL
    ) -> Iterator[subprocess.Popen[bytes]]:
        """A running git with piped output, for data too large to hold. It ends with the block."""
        (job := current_job()).pause()
        place = ["-C", os.fspath(self.path), *["--git-dir=."] * self.bare] if self.path else []
        # Without a ceiling, a damaged checkout would silently resolve to the repository around it.
        ceiling = {"GIT_CEILING_DIRECTORIES": os.fspath(self.path.resolve().parent)} if self.path else {}
        env = _UNATTENDED | ceiling | dict(self.env or {})
        with (
            self._guarding_hooks(words := _words(arguments)) as guard,
            _launch(["git", *place, *guard, *words], env, stdin) as process,
            job.on_cancel(lambda: _terminate(process)),
        ):
            try:
                yield process
            finally:
                _terminate(process)

    @contextmanager
    def _guarding_hooks(self, words: list[str]) -> Iterator[list[str]]:
        """Options with which the checkout's hooks, which are the repo's code, get no secret variables."""
        are_off = tuple(words[: len(NO_HOOKS)]) == NO_HOOKS and words[len(NO_HOOKS)] != "-c"
        may_run_hooks = self.path and not (self.bare or are_off) and _subcommand(words) in _WITH_HOOKS
        asking = ("rev-parse", "--path-format=absolute", "--git-path", "hooks", "--git-dir")
        folder, _, git_folder = ((may_run_hooks and self.about().attempt(*asking)) or "").partition("\n")
        if not (self.path and folder and (hooks := _hooks_in(Path(folder)))):
            yield []
            return
        from polyharness.config.patterns import NamedRepo
        from polyharness.variables.hooks import stand_ins

        repo = NamedRepo(self.path.name, origin_url(self.path))
        with stand_ins(hooks, repo, self.env or {}, Path(git_folder)) as guarded:
            yield ["-c", f"core.hooksPath={guarded}"]

    def _commit_and_tree(self, id: str) -> list[str]:
        """Whoever asks for one soon asks for the other."""
        if commit := self.loose("commit", id):
            return [id, commit.removeprefix(b"tree ")[: len(id)].decode()]
        return (self.about(id).attempt("rev-parse", f"{id}^{{commit}}", f"{id}^{{tree}}", "--") or "").split()[:2]

    def _usual_folder(self) -> Path | None:
        """The git folder, unless that takes git to find, as in a linked worktree."""
        if self.path is None or any(name in os.environ or name in (self.env or {}) for name in _RELOCATING):
            return None
        folder = self.path.absolute() / ("" if self.bare else ".git")
        return folder if os.path.isdir(f"{folder}/objects") else None  # noqa: PTH112 - this one never raises


def is_bare(path: Path) -> bool:
    return not (path / ".git").exists() and (path / "HEAD").is_file() and (path / "objects").is_dir()


def head_commit(checkout: Path) -> str | None:
    """HEAD, read from git's files where they are in their usual form. A listing of many checkouts starts no git."""
    head = Git(checkout).pinned("HEAD")
    return Git(checkout).commit_of(head) if head == "HEAD" else head


def sized_entries(git: Git, revision: str) -> list[str]:
    """The rows of `ls-tree -r -l`. It fails in a partial clone, which would download each file to tell its size."""
    if git.loose("commit", revision):
        revision = git.tree_of(revision)  # One answer serves both.
    git = git.with_env(GIT_NO_LAZY_FETCH="1").about(revision)
    return git.fields("ls-tree", "-r", "-l", "-z", "--full-tree", "--end-of-options", revision)


def origin_url(checkout: Path) -> str | None:
    """Of the remote that a clone stands for, whatever its name."""
    return _origin(checkout)[1]


def _origin(checkout: Path) -> tuple[str, str | None]:
    """Its name and URL. They are read from git's files where those are in their usual form."""
    with suppress(OSError, ValueError):
        config = (checkout / ".git/config").read_text()
        if not re.search(r"\[\s*(remote|include)", config, re.IGNORECASE):
            return "origin", None
        usual = _USUAL_REMOTE.search(config)
        if usual and len(re.findall(r"url\s*=|\[include", config, re.IGNORECASE)) == 1:
            return usual[1], usual[3]
    rows = (Git(checkout).attempt("config", "-z", "--get-regexp", _ABOUT_REMOTES) or "").split("\0")
    settings = {key: value for key, _, value in (row.partition("\n") for row in rows)}
    urls = {key[len("remote.") : -len(".url")]: url for key, url in settings.items() if key.endswith(".url")}
    # With no word from config, the first is the one that it was cloned from.
    names = ("origin", *(settings.get(key, "") for key in _NAMING_A_REMOTE), "upstream", *urls)
    return next(((name, urls[name]) for name in names if name in urls), ("origin", None))


@contextmanager
def _launch(command: list[str], env: dict[str, str], stdin: int | BinaryIO) -> Iterator[subprocess.Popen[bytes]]:
    try:
        from git.cmd import Git as GitPython
    except ImportError as error:
        raise PolyError("git is not installed.", hint="Install git 2.39 or newer and put it on PATH.") from error

    with timed(*command) as action:
        # In a session of its own git has no terminal, so ssh cannot stop to ask for a password either.
        handle: Any = GitPython().execute(command, istream=stdin, env=env, as_process=True, start_new_session=True)
        process, handle.proc = handle.proc, None
        with process:
            yield process
        action.exited(process.returncode)


def _terminate(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)


def _words(arguments: Sequence[Argument]) -> list[str]:
    words = [os.fspath(argument) for argument in arguments]
    if any("\0" in word for word in words):
        raise PolyError("A name with a NUL character cannot be passed to git.")
    return words


def _hooks_in(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*") if not file.suffix and file.is_file() and os.access(file, os.X_OK)]


def _subcommand(arguments: Sequence[str]) -> str:
    return _subcommand(arguments[2:]) if arguments[0] in ("-c", "-C") else arguments[0]


def _first_complaint(stderr: str) -> str:
    if "unknown repository extension" in stderr and "refstorage" in stderr:
        return "it keeps its refs in a reftable, which takes git 2.45 or newer"
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    complaints = [line for line in lines if not line.lower().startswith(("hint:", "warning:", "cloning into", "to "))]
    return next(iter(complaints or lines), "").removeprefix("fatal: ").removeprefix("error: ")
