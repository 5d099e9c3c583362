"""Which grants a shell command needs. Each program in it is judged alone, in each folder where it could run."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath

from polyharness.agents import grants
from polyharness.agents.programs import NEVER_BY_PREFIX, READERS, RUNS_WHAT_FOLLOWS, WITHOUT_OPERANDS, WRITERS
from polyharness.agents.shell import ShellCall, SimpleCommand, Word, simple_commands
from polyharness.agents.write_scope import WriteScope
from polyharness.base.arguments import Arguments
from polyharness.base.errors import PolyError
from polyharness.ecosystems.usual_tests import OwnTests, UsualTests

TestsOf = Callable[[str], Sequence[OwnTests]]
"""By repo."""

_SEARCHES = ("grep", "rg", "git grep")
_LINE_RANGE = re.compile(r"\d+(,(\d+|\$))?p")
_PLAIN_PATTERN = re.compile(r"[\w.*?-]+")
_TEST_NAME = re.compile(r"(?i)(?<![a-z])(test|spec)")
_SOURCE_FOLDERS = ("src", "lib", "app", "pkg", "packages", "tests")
_MOST_MATCHES = 1000


class _NotUnderstoodError(Exception):
    pass


@dataclass(frozen=True)
class CommandJudge:
    scope: WriteScope
    tests_of: TestsOf

    def grants_for(self, call: ShellCall) -> list[str] | None:
        """Empty if it only reads the session's repos. None if nothing but a grant of this very text can cover it."""
        commands = simple_commands(call.text)
        if not commands or all(command.words[0].text in ("cd", "echo") for command in commands):
            return None
        try:
            return list(dict.fromkeys(self._follow(commands, call.folder)))
        except (_NotUnderstoodError, OSError, ValueError, PolyError):
            return None

    def _follow(self, commands: Sequence[SimpleCommand], start: str | None) -> list[str]:
        folders = {None if start is None else self.scope.resolve(start)}
        visited, needed = set(folders), list[str]()
        for command in commands:
            if command.before in (";", "||"):  # An earlier `cd` may have failed, or been skipped.
                folders = set(visited)
            # An earlier command could make a file that a glob then matches, and that is named like an option.
            _require(not (needed and any(word.is_glob for word in command.words)))
            if command.words[0].text == "cd":
                folders = {self._after_cd(command, folder) for folder in folders}
                visited |= folders
            else:
                needed += filter(None, (self._grant_for(command, folder) for folder in folders))
        return needed

    def _after_cd(self, command: SimpleCommand, folder: Path | None) -> Path:
        _require(len(command.words) == 2 and command.before in (";", "&&") and command.after == "&&")
        target = command.words[1]
        _require(not target.is_glob and target.text[:1] not in "-+" and (folder or target.text.startswith("/")))
        # A shell takes `..` from the path as it was written, and the system from where a link leads.
        written = Path(os.path.normpath((folder or Path()) / target.text))
        _require(written == _at(folder or Path(), target.text) and self.scope.is_readable(written) and written.is_dir())
        return written

    def _grant_for(self, command: SimpleCommand, folder: Path | None) -> str | None:
        if folder is None:
            raise _NotUnderstoodError
        words = [text for word in command.words for text in self._expand(word, folder)]
        # Which match comes first, and is taken for its script, depends on the locale.
        _require(words[0] != "sed" or not any(word.is_glob for word in command.words[:3]))
        if words[0] == "git":
            words, folder = self._git(words, folder)
        _require(self.scope.is_readable(folder))
        name, rest = (" ".join(words[:2]), words[2:]) if words[0] == "git" else (words[0], words[1:])
        if name in READERS:
            self._check_reading(name, READERS[name].read(rest), folder)
            return None
        # What comes through a pipe could be a program.
        _require(command.before != "|" and self.scope.repo_of(folder) in self.scope.writable)
        if self._runs_tests(words, folder):
            return grants.TESTS
        if name in WRITERS:
            arguments = WRITERS[name].read(rest)
            _require(arguments and all(self._is_own(folder, path) for path in arguments.operands))
            return grants.prefix(name.split())
        return grants.prefix(self._prefix(words, folder))

    def _expand(self, word: Word, folder: Path) -> list[str]:
        if not word.is_glob:
            return [word.text]
        fixed = re.split(r"[^/]*[*?]", word.text)[0]
        _require("**" not in word.text and not re.search(r"(^|/)\.", word.text.removeprefix(fixed)))
        _require(self.scope.is_readable(_at(folder, fixed)))
        matches = sorted(glob.glob(word.text, root_dir=folder))  # noqa: PTH207 - Path.glob matches hidden names
        _require(len(matches) <= _MOST_MATCHES)
        _require(all(not name.startswith("-") and self.scope.is_readable(_at(folder, name)) for name in matches))
        return matches or [word.text]

    def _git(self, words: list[str], folder: Path) -> tuple[list[str], Path]:
        """Without the options before its subcommand."""
        rest = words[1:]
        while rest and rest[0].startswith("-"):
            _require(rest[0] == "--no-pager" or (rest[0] == "-C" and len(rest) > 1))
            folder, rest = (_at(folder, rest[1]), rest[2:]) if rest[0] == "-C" else (folder, rest[1:])
        root = self.scope.checkouts.get(self.scope.repo_of(folder) or "")
        # Plain files can make a folder look like a repo, whose settings then name programs for git to run.
        between = (one for one in (folder, *folder.parents) if root and root in one.parents)
        _require(root and not any(os.path.lexists(one / name) for one in between for name in ("HEAD", ".git")))
        return ["git", *rest], folder

    def _check_reading(self, name: str, arguments: Arguments | None, folder: Path) -> None:
        if arguments is None or (name in WITHOUT_OPERANDS and arguments.operands):
            raise _NotUnderstoodError
        paths = [] if name == "echo" else arguments.operands
        if name == "sed":
            _require(paths and _LINE_RANGE.fullmatch(paths[0]))
        if name == "sed" or (name in _SEARCHES and not arguments.values("-e", "--files")):
            paths = paths[1:]
        if name.startswith("git "):
            paths = [part for path in paths for part in (path, path.partition(":")[2])]
        # On a system where options end at the first operand, a later value is a file too.
        values = [value for option, value in arguments.options if not option.startswith("--")]
        _require(all(self.scope.is_readable(_at(folder, path)) for path in (*paths, *values)))
        if name == "rg" or (name == "grep" and arguments.values("-r", "--recursive")):
            only = arguments.values("--include")
            only = only if all(map(_PLAIN_PATTERN.fullmatch, only)) and not arguments.values("--exclude") else []
            skips = name == "rg" and not arguments.values("-g", "--glob", "-t", "--type")
            places = (_at(folder, path) for path in paths or ["."])
            _require(not any(self.scope.hides_files(place, only, skips_ignored=skips) for place in places))
        if name == "git diff":  # Given a path outside its repo, as it is written, it compares any two folders.
            ends = (end for path in paths for end in (_at(folder, path), Path(os.path.normpath(folder / path))))
            _require(all(self.scope.repo_of(end) == self.scope.repo_of(folder) for end in ends))

    def _runs_tests(self, words: list[str], folder: Path) -> bool:
        for tests in self.tests_of(self.scope.repo_of(folder) or ""):
            known = (one for command in tests.commands for one in _before_any_cd(command))
            if folder == tests.folder and any(words == [word.text for word in one.words] for one in known):
                return True
            if folder.is_relative_to(tests.folder) and any(self._fits(words, one, folder) for one in tests.usual):
                return True
        return False

    def _fits(self, words: list[str], usual: UsualTests, folder: Path) -> bool:
        starts = (start for start in map(str.split, usual.starts) if words[: len(start)] == start)
        if not (start := max(starts, key=len, default=None)) or not (rest := usual.syntax.read(words[len(start) :])):
            return False
        names = (re.sub(r"::.*|(?<=/)\.\.\.$", "", operand) for operand in rest.operands)
        values = (value for _, value in rest.options)
        return all(self._is_own(folder, value) and not value.startswith("@") for value in values) and all(
            self._is_own(folder, name) and (usual.takes_patterns or _names_tests(folder, name)) for name in names
        )

    def _prefix(self, words: list[str], folder: Path) -> list[str]:
        """All but the files at its end. Nothing is known of this program, so no option and no other word may vary."""
        is_wrapped = any(word in RUNS_WHAT_FOLLOWS for word in words)
        operands = [n for n, word in enumerate(words) if n and word[:1] != "-" and word not in RUNS_WHAT_FOLLOWS]
        programs = (words[0], *(words[n] for n in operands[:is_wrapped]))
        _require(operands and not any(PurePath(name).name in (*NEVER_BY_PREFIX, *READERS) for name in programs))
        _require(all(self._is_own(folder, word.rpartition("=")[2]) for word in words[1:]))
        # A program's first operand stays, since it may be a subcommand or a script.
        last_kept, end = operands[: 1 + is_wrapped][-1], len(words)
        while end > last_kept + 1 and _is_plain_file(folder, words[end - 1]) and _reads_as_path(words[end - 1]):
            end -= 1
        return words[:end]

    def _is_own(self, folder: Path, name: str) -> bool:
        return self.scope.is_source(path := _at(folder, name)) and self.scope.is_readable(path)


def _require(condition: object) -> None:
    if not condition:
        raise _NotUnderstoodError


def _at(folder: Path, name: str) -> Path:
    return Path(os.path.realpath(folder / name))


def _is_plain_file(folder: Path, name: str) -> bool:
    """Or a folder. A name such as `--eval=…` or `a; b` could have been made to pass for one."""
    path = folder / name
    is_plain = re.fullmatch(r"[\w./][\w./-]*", name)
    return bool(is_plain and (path.is_dir() or (path.is_file() and not os.access(path, os.X_OK))))


def _reads_as_path(name: str) -> bool:
    """A bare word such as `deploy` or `clear` may be a subcommand, even where a file has that name."""
    return "." in name or "/" in name or name in _SOURCE_FOLDERS


def _names_tests(folder: Path, name: str) -> bool:
    """A runner finds the tests in a folder. Given any other file or dotted name, it would run that."""
    if _is_plain_file(folder, name):
        return (folder / name).is_dir() or bool(_TEST_NAME.search(name))
    first = name.partition(".")[0]
    is_dotted = re.fullmatch(r"\w+(\.\w+)*", name) and _TEST_NAME.search(name)
    return bool(is_dotted and ((folder / first).is_dir() or any(folder.glob(f"{first}.*"))))


def _before_any_cd(text: str) -> Iterator[SimpleCommand]:
    """What follows one is meant for another folder."""
    return takewhile(lambda command: command.words[0].text not in ("cd", "pushd"), simple_commands(text) or ())
