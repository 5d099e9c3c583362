"""Nothing with a new secret in it is committed or pushed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.patch import patch_lines
from polyharness.git import Git, GitError
from polyharness.redaction import REDACTED, Redactor, Secret
from polyharness.redaction.files import is_key_file
from polyharness.workspace.limits import LARGEST_FILE
from polyharness.workspace.objects import read_objects

# `--text`, so that neither a NUL nor a `-diff` attribute hides a file. The lines before a value can name it.
_PATCH = ("--unified=4", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--no-relative")
_FILES = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--diff-filter=AMT")
_CHANGE = re.compile(
    r"(?:commit (?P<commit>\w+)\0\n?)?:\d+ (?P<mode>\d+) \w+ (?P<blob>\w+) (?P<how>\w)\0(?P<path>[^\0]+)\0"
)
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")
MESSAGE = "the message"
_MOST_NAMED = 5


@dataclass(frozen=True)
class _Line:
    commit: str | None
    path: str
    number: int | None
    text: str
    is_added: bool = True

    @property
    def place(self) -> str:
        return self.path + (f":{self.number}" if self.number else "") + (f" of {self.commit}" if self.commit else "")


@dataclass(frozen=True)
class SecretCheck:
    git: Git
    redactor: Redactor
    published: Sequence[str]
    """Commits that the remote has, its base branch first. A secret that is in that branch is not new."""
    allowed: Sequence[str] = ()
    """Globs of the paths that the person has vouched for."""

    def before_commit(self, tree: str, message: str) -> None:
        change = ("HEAD", tree, "--")
        self._refuse(self._read("diff", *_FILES, *change), _message_lines(None, message), ("diff", *_PATCH, *change))

    def before_push(self, head: str) -> None:
        """Every commit counts: a secret that a later one removes is still pushed."""
        commits = ("--no-show-signature", head, "--not", *self.published, "--")
        log = ("log", "--format=commit %h", "--diff-merges=remerge")
        entries = self.git.fields("log", "-z", "--format=%h %B", *commits)
        messages = [line for entry in entries for line in _message_lines(*entry.split(" ", 1))]
        self._refuse(self._read(*log, *_FILES, *commits), messages, (*log, *_PATCH, *commits))

    def _read(self, *arguments: str) -> str:
        return self.git.read("-c", "core.quotePath=false", *arguments).decode(errors="replace")

    def _refuse(self, files: str, messages: list[_Line], patch: Sequence[str]) -> None:
        lines = [*_new_lines(self.git.read("-c", "core.quotePath=false", *patch)), *messages]
        found = [*self._in_lines([line for line in lines if not self._is_allowed(line.path)]), *self._in_files(files)]
        if not found:
            return
        places = [self.redactor.redact(line.place) + f" ({rule})" for line, rule in found[:_MOST_NAMED]]
        more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
        first = found[0][0]
        rewrite = f"Rewrite that commit without it (`git rebase -i {self.published[0][:10]}`)"
        glob = self.redactor.redact(first.path).replace(REDACTED, "*")
        raise PolyError(
            f"Nothing was pushed, because of what looks like a secret in {', '.join(places)}{more}.",
            hint=f"{rewrite if first.commit else 'Remove it, or have git ignore that file'}. If it is not a secret, "
            f"pass --allow-secret '{glob}'.",
        )

    def _in_lines(self, lines: list[_Line]) -> Iterator[tuple[_Line, str]]:
        for secret in self.redactor.secrets_in("\n".join(line.text for line in lines)):
            covered = lines[secret.line - 1 : secret.line + secret.value.count("\n")]
            if (added := next((line for line in covered if line.is_added), None)) and not self._is_published(secret):
                yield added, secret.rule

    def _in_files(self, listing: str) -> Iterator[tuple[_Line, str]]:
        """What no line shows: a name, a key file, and what is packed in an archive or kept in Git LFS."""
        files, commit = [], None
        for change in _CHANGE.finditer(listing):
            commit = change["commit"] or commit
            if change["mode"] != "160000" and not self._is_allowed(change["path"]):
                files.append(
                    (_Line(commit, change["path"], None, change["path"], change["how"] == "A"), change["blob"])
                )
        for secret in self.redactor.secrets_in("\n\n".join(file.path.replace("\n", " ") for file, _ in files)):
            file = files[secret.line // 2][0]
            if file.is_added and secret.value not in self._read("ls-tree", "-r", "--name-only", self.published[0]):
                yield file, f"{secret.rule}, in the file's name"
        for (file, blob), content in zip(files, read_objects(self.git, (blob for _, blob in files)), strict=True):
            if (rule := self._hidden_in(file.path, content)) and not self._has_blob(blob):
                yield file, rule

    def _hidden_in(self, path: str, content: bytes) -> str | None:
        stored = self._from_lfs(content)
        if is_key_file(path, stored or content):
            return "key file"
        secrets = self.redactor.secrets_in_file(stored) if stored else self.redactor.secrets_packed_in(content)
        return next((secret.rule for secret in secrets if not self._is_published(secret)), None)

    def _from_lfs(self, content: bytes) -> bytes | None:
        if not (pointer := _LFS_POINTER.match(content)):
            return None
        id, folder = pointer[1].decode(), self.git.run("rev-parse", "--path-format=absolute", "--git-common-dir")
        file = Path(folder, "lfs/objects", id[:2], id[2:4], id)
        return file.read_bytes() if file.is_file() and file.stat().st_size <= LARGEST_FILE else None

    def _is_allowed(self, path: str) -> bool:
        return any(fnmatchcase(path, glob) for glob in self.allowed)

    def _has_blob(self, blob: str) -> bool:
        return blob in self.git.run("ls-tree", "-r", "--object-only", self.published[0]).split()

    def _is_published(self, secret: Secret) -> bool:
        patterns = "\n".join(filter(str.strip, secret.value.splitlines())).encode()
        try:
            self.git.run("grep", "--quiet", "--fixed-strings", "--all-match", "-f-", self.published[0], stdin=patterns)
        except GitError:
            return False
        return True


def _new_lines(patch: bytes) -> Iterator[_Line]:
    """Those of the files as they become. An empty line parts each hunk from the one before."""
    commit, path = None, ""
    for line in patch_lines(BytesIO(patch)):
        if line.raw.startswith(b"commit "):
            commit = line.raw.removeprefix(b"commit ").decode()
        elif line.kind == "hunk":
            path = line.path.decode(errors="replace")
            yield _Line(commit, path, None, "", is_added=False)
        elif line.kind in ("+", " "):
            # Without its NULs, UTF-16 reads as the ASCII that it holds.
            text = line.raw[1:].decode(errors="replace").replace("\0", "")
            if text.count("\N{REPLACEMENT CHARACTER}") > 3:
                text = " ".join(re.findall("[ -~]{12,}", text))
            yield _Line(commit, path, line.new, text, is_added=line.kind == "+")


def _message_lines(commit: str | None, message: str) -> list[_Line]:
    return [_Line(commit, MESSAGE, number, text) for number, text in enumerate(message.split("\n"), start=1)]
