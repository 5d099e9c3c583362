"""The lines of a consumer's own files at which a run failed, read from what it printed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from polyharness.base.text import shorten
from polyharness.delivery.downstream.result import Line
from polyharness.git import Git
from polyharness.runner.excerpts import errors_in, failure_lines

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_PATH = r"(?P<path>[\w./@+~\[\]-]+\.\w+)"
_NEXT_FAILURE = re.compile(r"_+ .+ _+$(?<!_ _)|={3,}|\s*Traceback |\s*During handling of|\s*The above exception")
# In these stacks the innermost call comes last, and in all others first.
_OUTERMOST_FIRST = (
    re.compile(r'(?:E?\s+)File "(?P<path>[^"]+)", line (?P<line>\d+)'),
    re.compile(r"(?P<path>[^\s:]+\.py):(?P<line>\d+):(?: in \S+| [\w.]+| ?)$"),
)
_FRAME = re.compile(r"\s*(at |❯ |#\d+ |# |from |-->|test at )|\s+\S+:\d+( \+0x\w+|:in .*)$|/\S+:\d+$")  # noqa: RUF001
_PLACE = re.compile(rf"(?<![\w./@+~\[\]-]){_PATH}(?::line |:|\(|:\[| on line )(?P<line>\d+)(?:[:,]\d+)?[)\]]?:?")
_NO_FAILURE = re.compile(r"\b(\w*[Ww]arning|WARN|note|SKIPPED|XFAIL|DEBUG|INFO)\b")
_DECLARATION = re.compile(r"""\s*(?:it|test|specify)(?:\.\w+)*[( ]\s*(["'`])(?P<title>(?:\\.|[^\\])+?)\1""")
_LONGEST_LINE, _WIDTH = 1000, 200


def failing_lines(log: str, control: str, folder: str, paths: Collection[str]) -> list[Line]:
    """For each failure that `control` does not have, the innermost line in `paths`. Its checkout is `folder`."""
    reader = _Reader(folder, paths)
    old = {(one.file, one.line) for one in reader.lines(control)}
    found: dict[tuple[str, int | None], Line] = {}
    for one in reader.lines(log):
        if (one.file, one.line) not in old:
            found.setdefault((one.file, one.line), one)
    return list(found.values())


def declaring_lines(git: Git, commit: str, failures: Collection[str]) -> list[Line]:
    """Where the tests are declared, by their titles. The stack of an asynchronous failure has no line of the repo."""
    found = git.attempt("grep", "-zInwE", "it|test|specify", commit, "--") if failures else None
    declared = [
        (title["title"].replace("\\", ""), row["path"], int(row["line"]))
        for row in re.finditer(r"(?m)^\w+:(?P<path>[^\0\n]+)\0(?P<line>\d+)\0(?P<text>.*)", found or "")
        if (title := _DECLARATION.match(row["text"][:_LONGEST_LINE]))
    ]
    lines = []
    for failure in failures:
        fitting = [one for one in declared if f" {failure}".endswith(f" {one[0]}")]
        fitting = [one for one in fitting if one[1] in failure] or fitting
        longest = max((len(title) for title, _, _ in fitting), default=0)
        if len(best := [one for one in fitting if len(one[0]) == longest]) == 1:
            lines.append(Line(*best[0][1:], "this test newly fails", "tests"))
    return list(dict.fromkeys(lines))


@dataclass
class _Reader:
    folder: str
    paths: Collection[str]

    def lines(self, log: str) -> Iterator[Line]:
        block: list[str] = []
        for text in (*_ESCAPE.sub("", log).splitlines(), "==="):
            if _NEXT_FAILURE.match(text):
                yield from self._of_one_traceback(block)
                yield from self._of_stacks_and_complaints(block)
                block = []
            else:
                block.append(text[:_LONGEST_LINE].rstrip())

    def _of_one_traceback(self, block: list[str]) -> Iterator[Line]:
        frames = [
            (number, own)
            for number, text in enumerate(block)
            if (found := _outer_frame(text)) and (own := self._own(found))
        ]
        if frames:
            number, (file, line) = frames[-1]
            marked = [text[1:].strip() for text in block if text.startswith("E   ")]
            raised = (text for text in block[number + 1 :] if re.match(r"[\w.]+(: |$)", text))
            said = next((text for text in marked if re.match(r"[\w.]+: |assert ", text)), None) or next(raised, None)
            yield Line(file, line, shorten(said or next(iter(errors_in("\n".join(block))), ""), _WIDTH), "tests")

    def _of_stacks_and_complaints(self, block: list[str]) -> Iterator[Line]:
        said, is_placed = "", False
        for number, text in enumerate(block):
            if _outer_frame(text):
                continue
            own = next(((found, own) for found in _PLACE.finditer(text) if (own := self._own(found))), None)
            if _FRAME.match(text):
                if own and not is_placed and not _NO_FAILURE.search(said) and not text.lstrip().startswith("test at"):
                    is_placed = True
                    yield Line(*own[1], shorten(said, _WIDTH), "tests")
                continue
            if failure_lines(text) or re.match(r"\s*(warning\b|Failure/Error\b|\w*Error \[\w+\]:)", text):
                said, is_placed = text, False
            if own and not _NO_FAILURE.search(text) and _is_complaint(text, own[0]):
                rest = text[own[0].end() :].strip(" -") or next(iter(block[number + 1 : number + 2]), "")
                yield Line(*own[1], shorten(rest, _WIDTH), "tests")

    def _own(self, found: re.Match[str]) -> tuple[str, int] | None:
        path = found["path"]
        if "/repos/" in path and path.startswith("/"):
            path = path.rpartition(f"/repos/{self.folder}/")[2]
        path = path.removeprefix("./")
        # A runner gives paths from its own project's folder, and some give only a file's name.
        fitting = [one for one in self._by_name[path.rpartition("/")[2]] if f"/{one}".endswith(f"/{path}")]
        fitting = [path] if path in fitting else fitting
        return (fitting[0], int(found["line"])) if len(fitting) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for path in self.paths:
            named[path.rpartition("/")[2]].append(path)
        return named


def _outer_frame(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.match(text) for pattern in _OUTERMOST_FIRST)), None)


def _is_complaint(text: str, place: re.Match[str]) -> bool:
    """As a compiler or a test words it, and not a mention in passing."""
    is_first = not text[: place.start()].strip() and text[place.end() :].strip(" -")
    return bool(is_first or (failure_lines(text) and not text.startswith(("E  ", "FAILED"))))
