"""Reading what mocha, jest, vitest, Bun and node:test print."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from polyharness.ecosystems.tally import STOP_OPTION, Tally, add_up, find_all

_LINES = re.compile(
    r"^(?P<indent> *)(?:(?:# Subtest:|▶) (?P<group>.+)"
    r"|not ok \d+ (?:- )?(?P<tap>(?:(?! # TODO).)+)(?:\n +---(?:\n +\w+: .*)*?\n +location: '(?P<file>.+):\d+:\d+')?"
    r"|✖ (?P<spec>.+) \([\d.]+ms\))$",
    re.MULTILINE,
)
_SCRIPT_LINE = r"^(?:[$>]|npm notice run) "
"""How a client announces a script that it runs. npm 12 has a way of its own."""
_RECAP = re.compile(rf"^✖ failing tests:$.*?(?={_SCRIPT_LINE}|\Z)", re.MULTILINE | re.DOTALL)
_RECAPPED = re.compile(r"^test at (.+):\d+:\d+\n✖ (.+) \([\d.]+ms\)$", re.MULTILINE)


def read_results(text: str) -> list[Tally | None]:
    return [read(text) for read in (_mocha, _jest, _vitest, _node, _bun)]


def stopped_early(text: str) -> bool:
    return bool(find_all(_SCRIPT_LINE + STOP_OPTION, text))


def ends_in_failures(text: str) -> bool:
    """Whether mocha or jest has reported failures, and neither they nor another script has started since."""
    last = re.split(f"(?m){_SCRIPT_LINE}", text)[-1]
    endings = find_all(r"^ +\d+ (passing \(.*\)|failing)$|^Tests: +(.*\d+ total)$", last)
    return bool(endings) and "fail" in "".join(endings[-1])


def _mocha(text: str) -> Tally | None:
    passes = find_all(r"^ +(\d+) passing \(.*\)$", text)
    details = "".join(part.partition(" passing (")[0] for part in re.split(r"(?m)^ +\d+ failing$", text)[1:])
    titles = find_all(r"^  \d+\) ((?:.+\n){0,20}?.+):$", details)
    return Tally(frozenset(" ".join(title.split()) for title in titles), sum(map(int, passes))) if passes else None


def _jest(text: str) -> Tally | None:
    endings = find_all(r"^Tests: +(.*\d+ total)$", text)
    names, file = set(), ""
    for failed_file, title in re.findall(r"^ ?FAIL +(.+?)(?: \([\d.]+ m?s.*\))?$|^  ● (.+)$", text, re.MULTILINE):
        file = failed_file or file
        if title and title != "Console":
            names.add(f"{file}: {title}")
    return Tally(frozenset(names), add_up(r"(\d+) passed", endings)) if endings else None


def _vitest(text: str) -> Tally | None:
    endings = find_all(r"^ +Tests {2}(.*\(\d+\)|no tests)$", text)
    names = find_all(r"^ FAIL {2}(.+?)(?: \[ .* \])?$", text)
    return Tally(frozenset(names), add_up(r"(\d+) passed", endings)) if endings else None


def _node(text: str) -> Tally | None:
    """As TAP, which other runners print too, or in its `spec` form."""
    passes = find_all(r"^[#\u2139] pass +(\d+)$", text)
    return Tally(_failed_tests(text), sum(map(int, passes))) if passes else None


def _bun(text: str) -> Tally | None:
    """It lists the failed tests again at the end, with no files."""
    passes = find_all(r"^ +(\d+) pass\n(?: +\d+ .*\n)+Ran \d+ tests? across ", text)
    reports = re.sub(r"(?ms)^\d+ tests? failed:$.*?^ +\d+ pass$", "", text) if passes else ""
    pattern = r"^(?:::group::)?(\S+\.[cm]?[jt]sx?):$|^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$|^# (Unhandled error) between"
    names, file = set(), ""
    for heading, title, crash in re.findall(pattern, reports, re.MULTILINE):
        file = heading or file
        if not heading:
            names.add(f"{file} > {title or crash}")
    return Tally(frozenset(names), sum(map(int, passes))) if passes else None


def _failed_tests(text: str) -> frozenset[str]:
    """Titles repeat, so an id has the file and the groups too, and a number if even those are the same."""
    counts = Counter(_ids(text))
    return frozenset(f"{name} ({n + 1})" if n else name for name, count in counts.items() for n in range(count))


def _ids(text: str) -> Iterator[str]:
    files = defaultdict(list)
    for file, title in _RECAPPED.findall(text):
        files[title].append(file)
    groups: dict[int, str] = {}
    previous: list[str] = []
    for line in _LINES.finditer(_RECAP.sub("", text)):
        depth, title = len(line["indent"]), line["group"] or line["tap"] or line["spec"]
        groups = {outer: name for outer, name in groups.items() if outer < depth} | {depth: title}
        if line["group"]:
            continue
        path = list(groups.values())
        # A group fails with any test in it. Counting it would make two different failures look alike.
        is_group, previous = previous[:-1] == path, path
        if not is_group:
            file = (line["file"] or (files[title].pop(0) if files[title] else "")).removeprefix("file://")
            yield " > ".join(path if title.endswith(file) else [file, *path])
