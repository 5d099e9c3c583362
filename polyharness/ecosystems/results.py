"""Which tests failed and how many passed, from a runner's output or from JUnit XML.

A reader answers only if it finds its runner's closing summary, so a run that was cut short names no tests.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from polyharness.ecosystems.node.results import SCRIPT_LINE, failed_tests

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class Tally:
    failures: frozenset[str]
    passes: int


def read_output(text: str) -> Tally | None:
    plain = _COLOURS.sub("", text).replace("\r\n", "\n")
    return _sum(reader(plain) for reader in _READERS)


def read_junit(files: Iterable[Path]) -> Tally | None:
    from defusedxml import ElementTree

    try:
        cases = [case for file in files for case in ElementTree.parse(file).iter("testcase")]
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    failed = [case for case in cases if case.find("failure") is not None or case.find("error") is not None]
    names = (".".join(filter(None, (case.get("classname"), case.get("name")))) for case in failed)
    skipped = sum(case.find("skipped") is not None for case in cases)
    return Tally(frozenset(names), len(cases) - len(failed) - skipped) if cases else None


def stops_early(command: str, output: str) -> bool:
    """Whether the command, or a script that it ran, was told to stop at a failure, or says that it did."""
    text = _COLOURS.sub("", f"$ {command}\n{output}")
    return bool(_all(rf"{SCRIPT_LINE}.* --?(bail|failfast|exitfirst)\b|^!+ (stopping after|Interrupted)", text))


def ends_in_failures(text: str) -> bool:
    """Whether mocha or jest has reported failures, and neither they nor another script has started since."""
    last = re.split(f"(?m){SCRIPT_LINE}", _COLOURS.sub("", text).replace("\r\n", "\n"))[-1]
    endings = _all(r"^ +\d+ (passing \(.*\)|failing)$|^Tests: +(.*\d+ total)$", last)
    return bool(endings) and "fail" in "".join(endings[-1])


def _sum(tallies: Iterable[Tally | None]) -> Tally | None:
    found = [tally for tally in tallies if tally]
    failures = frozenset(name for tally in found for name in tally.failures)
    return Tally(failures, sum(tally.passes for tally in found)) if found else None


def _all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _count(pattern: str, lines: Iterable[str]) -> int:
    return sum(int(number) for line in lines for number in re.findall(pattern, line))


def _pytest(text: str) -> Tally | None:
    endings = _all(r"^=* ?((?:\d+ [a-z ]+(?:, )?)+|no tests ran) in [\d.]+s(?: \([\d:]+\))? ?=*$", text)
    summaries = "".join(part.partition("\n=")[0] for part in re.split(r"=+ short test summary info =+", text)[1:])
    names = _all(r"^(?:FAILED|ERROR|SUBFAILED(?:\[.*?\]|\(.*?\)| )*) ?(\S[^\[\n]*?(?:\[.*?\])?)(?: - .*)?$", summaries)
    return Tally(frozenset(names), _count(r"(\d+) passed", endings)) if endings else None


def _unittest(text: str) -> Tally | None:
    totals = _all(r"^Ran (\d+) tests? in [\d.]+s$", text)
    found = re.findall(r"^={20,}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([^)]+)\)", text, re.MULTILINE)
    places = ((method, place.removeprefix("unittest.loader._FailedTest.")) for method, place in found)
    names = {place if place.endswith(method) else f"{place}.{method}" for method, place in places}
    return Tally(frozenset(names), max(sum(map(int, totals)) - len(names), 0)) if totals else None


def _mocha(text: str) -> Tally | None:
    passes = _all(r"^ +(\d+) passing \(.*\)$", text)
    details = "".join(part.partition(" passing (")[0] for part in re.split(r"(?m)^ +\d+ failing$", text)[1:])
    titles = _all(r"^  \d+\) ((?:.+\n){0,20}?.+):$", details)
    return Tally(frozenset(" ".join(title.split()) for title in titles), sum(map(int, passes))) if passes else None


def _jest(text: str) -> Tally | None:
    endings = _all(r"^Tests: +(.*\d+ total)$", text)
    names, file = set(), ""
    for failed_file, title in re.findall(r"^ ?FAIL +(.+?)(?: \([\d.]+ m?s.*\))?$|^  ● (.+)$", text, re.MULTILINE):
        file = failed_file or file
        if title and title != "Console":
            names.add(f"{file}: {title}")
    return Tally(frozenset(names), _count(r"(\d+) passed", endings)) if endings else None


def _vitest(text: str) -> Tally | None:
    endings = _all(r"^ +Tests {2}(.*\(\d+\)|no tests)$", text)
    names = _all(r"^ FAIL {2}(.+?)(?: \[ .* \])?$", text)
    return Tally(frozenset(names), _count(r"(\d+) passed", endings)) if endings else None


def _node(text: str) -> Tally | None:
    passes = _all(r"^[#\u2139] pass +(\d+)$", text)
    return Tally(failed_tests(text), sum(map(int, passes))) if passes else None


def _bun(text: str) -> Tally | None:
    """It lists the failed tests again at the end, with no files."""
    passes = _all(r"^ +(\d+) pass\n(?: +\d+ .*\n)+Ran \d+ tests? across ", text)
    reports = re.sub(r"(?ms)^\d+ tests? failed:$.*?^ +\d+ pass$", "", text) if passes else ""
    pattern = r"^(?:::group::)?(\S+\.[cm]?[jt]sx?):$|^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$|^# (Unhandled error) between"
    names, file = set(), ""
    for heading, title, crash in re.findall(pattern, reports, re.MULTILINE):
        file = heading or file
        if not heading:
            names.add(f"{file} > {title or crash}")
    return Tally(frozenset(names), sum(map(int, passes))) if passes else None


def _go(text: str) -> Tally | None:
    names: set[str] = set()
    tests: list[str] = []
    for test, package, why in re.findall(r"^ *--- FAIL: (\S+)|^FAIL\t(\S+)( \[.*\])?", text, re.MULTILINE):
        if test:
            tests.append(test)
        else:
            # A test fails with any of its subtests, which are the ones to compare.
            parents = {name[:at] for name in tests for at, character in enumerate(name) if character == "/"}
            names |= {f"{package}.{name}" for name in tests if name not in parents} or {package + why}
            tests = []
    return Tally(frozenset(names), len(_all(r"^ *--- PASS: ", text))) if _all(r"^(ok {2}|FAIL)\t", text) else None


def _cargo(text: str) -> Tally | None:
    endings = _all(r"^test result: (.*)$", text)
    pattern = (
        r"^ +(?:Running .*[/(]([\w-]+)-[0-9a-f]{16}\)?|Doc-tests (\S+))$|^test (.+?)(?: \(line \d+\))? \.\.\. FAILED$"
    )
    names, target = set(), ""
    for binary, documented, test in re.findall(pattern, text, re.MULTILINE):
        target = binary or documented or target
        if test:
            names.add(f"{target}::{test}".removeprefix("::"))
    return Tally(frozenset(names), _count(r"(\d+) passed", endings)) if endings else None


_READERS = (_pytest, _unittest, _mocha, _jest, _vitest, _node, _bun, _go, _cargo)
