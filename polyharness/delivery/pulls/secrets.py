"""Nothing with a new secret in it is committed or pushed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from polyharness.errors import PolyError
from polyharness.git import Git, GitError
from polyharness.redaction import Redactor

# `--text`, so that neither a NUL nor a `-diff` attribute hides a file.
_PATCH = ("--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--no-relative")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_MESSAGE = "the message"
_MOST_NAMED = 5


@dataclass(frozen=True)
class _Line:
    commit: str | None
    path: str
    number: int
    text: str


@dataclass(frozen=True)
class SecretCheck:
    git: Git
    redactor: Redactor
    published: Sequence[str]
    """Commits that the remote has, its base branch first. A secret that is in that branch is not new."""
    allowed: Sequence[str] = ()
    """Globs of the paths that the person has vouched for."""

    def before_commit(self, tree: str, message: str) -> None:
        patch = self._read("diff", *_PATCH, "HEAD", tree, "--")
        lines = [*_added_lines(patch), *_message_lines(None, message)]
        self._refuse(lines, "Take it out, or have git ignore that file")

    def before_push(self, head: str) -> None:
        """Every commit counts: a secret that a later one removes is still pushed."""
        commits = ("--no-show-signature", head, "--not", *self.published, "--")
        lines = list(_added_lines(self._read("log", "--format=commit %h", "--diff-merges=remerge", *_PATCH, *commits)))
        for entry in self.git.fields("log", "-z", "--format=%h %B", *commits):
            lines += _message_lines(*entry.split(" ", 1))
        self._refuse(lines, f"Rewrite that commit without it (`git rebase -i {self.published[0][:10]}`)")

    def _read(self, *arguments: str) -> str:
        # Without its NULs, UTF-16 reads as the ASCII that it holds.
        return self.git.read("-c", "core.quotePath=false", *arguments).replace(b"\0", b"").decode(errors="replace")

    def _refuse(self, lines: list[_Line], remedy: str) -> None:
        lines = [line for line in lines if not any(fnmatchcase(line.path, glob) for glob in self.allowed)]
        secrets = self.redactor.secrets_in("\n".join(line.text for line in lines))
        found = [(lines[secret.line - 1], secret.rule) for secret in secrets if not self._is_published(secret.value)]
        if not found:
            return
        places = [
            f"{line.path}:{line.number}{f' of {line.commit}' if line.commit else ''} ({rule})"
            for line, rule in found[:_MOST_NAMED]
        ]
        more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
        raise PolyError(
            f"Nothing was pushed, because of what looks like a secret in {', '.join(places)}{more}.",
            hint=f"{remedy}. If it is no secret, pass --allow-secret '{found[0][0].path}'.",
        )

    def _is_published(self, value: str) -> bool:
        patterns = "\n".join(filter(str.strip, value.splitlines())).encode()
        try:
            self.git.run("grep", "--quiet", "--fixed-strings", "--all-match", "-f-", self.published[0], stdin=patterns)
        except GitError:
            return False
        return True


def _added_lines(patch: str) -> Iterator[_Line]:
    commit, path, number, in_header = None, "", 0, False
    for line in patch.split("\n"):
        if line.startswith("commit "):
            commit = line.removeprefix("commit ")
        elif line.startswith("diff --git "):
            in_header = True
        elif in_header and line.startswith("+++ "):
            path = line.removeprefix("+++ ").rstrip("\t")
        elif hunk := _HUNK.match(line):
            number, in_header = int(hunk[1]), False
        elif line.startswith("+"):
            yield _Line(commit, path, number, line[1:])
            number += 1


def _message_lines(commit: str | None, message: str) -> list[_Line]:
    return [_Line(commit, _MESSAGE, number, text) for number, text in enumerate(message.split("\n"), start=1)]
