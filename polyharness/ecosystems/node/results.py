"""Reading what the test runners of JavaScript print."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from polyharness.ecosystems.tally import ANNOUNCED, STOP_OPTION, Tally, add_up, find_all

_LINES = re.compile(
    r"^(?P<indent> *)(?:(?:# Subtest:|▶) (?P<group>.+)"
    r"|not ok \d+ (?:- )?(?P<tap>(?:(?! # TODO).)+)(?:\n +---(?:\n +\w+: .*)*?\n +location: '(?P<file>.+):\d+:\d+')?"
    r"|✖ (?P<spec>.+) \([\d.]+ms\))$",
    re.MULTILINE,
)
_PASSES = r"^[#\u2139] pass +(\d+)$"
_RECAP = re.compile(rf"^✖ failing tests:$.*?(?={ANNOUNCED}|\Z)", re.MULTILINE | re.DOTALL)
_UNLOADED = re.compile(r": Test suite failed to run$|^Uncaught exception in |> Unhandled error$|^\S+\.[cm]?[jt]sx?$")
_LABELLED = re.compile(
    r"^(?:(\S+ \S+)\$ |(\S+:\S+): cache (?:miss|bypass)|(\[[^]\n]+\]) .* exited with code )", re.MULTILINE
)
_RECAPPED = re.compile(r"^test at (.+):\d+:\d+\n✖ (.+) \([\d.]+ms\)$", re.MULTILINE)


def read_results(text: str) -> list[Tally | None]:
    tallies = _read_all(text)
    for label in _labels(text):
        stream = "\n".join(find_all(rf"^{re.escape(label)}:?(?: |$)(.*)", text))
        for tally in filter(None, _read_all(stream)):
            tallies.append(replace(tally, failures=frozenset(f"{label} {name}" for name in tally.failures)))
    return tallies


def _read_all(text: str) -> list[Tally | None]:
    tallies = (read(text) for read in (_mocha, _jest, _vitest, _node, _tap, _first_tap, _bun, _ava, _uvu, _jasmine))
    return [one and replace(one, unloaded=frozenset(filter(_UNLOADED.search, one.failures))) for one in tallies]


def _labels(text: str) -> list[str]:
    """pnpm, Turborepo and concurrently run scripts side by side, and put the script's label before each line."""
    return list(dict.fromkeys("".join(found) for found in _LABELLED.findall(text)))


def stopped_early(text: str) -> bool:
    """A script that goes on with `&&` does not after a failure. Changing folder first does not count."""
    if _labels(text):  # They end the other scripts when one fails.
        return True
    scripts = (re.sub(r"\b(cd|export) [^&]*&&", "", line) for line in find_all(rf"{ANNOUNCED}.*", text)[1:])
    return bool(find_all(ANNOUNCED + STOP_OPTION, text)) or any("&&" in script for script in scripts)


def ends_in_failures(text: str) -> bool:
    """Whether mocha or jest has reported failures, and neither they nor another script has started since."""
    last = re.split(f"(?m){ANNOUNCED}", text)[-1]
    endings = find_all(r"^ +\d+ (passing \(.*\)|failing)$|^Tests: +(.*\d+ total)$", last)
    return bool(endings) and "fail" in "".join(endings[-1])


def _mocha(text: str) -> Tally | None:
    passes = find_all(r"^ +(\d+) passing \(.*\)$", text)
    details = "".join(part.partition(" passing (")[0] for part in re.split(r"(?m)^ +\d+ failing$", text)[1:])
    titles = find_all(r"^  \d+\) ((?:.+\n){0,20}?.+):$", details)
    names = frozenset(" ".join(title.split()) for title in titles)
    return Tally(names, sum(map(int, passes)), _sum(r"^ +(\d+) pending$", text)) if passes else None


def _jest(text: str) -> Tally | None:
    endings = find_all(r"^Tests: +(.*\d+ total)$", text)
    names, file = set(), ""
    for failed_file, title in re.findall(r"^ ?FAIL +(.+?)(?: \([\d.]+ m?s.*\))?$|^  ● (.+)$", text, re.MULTILINE):
        file = failed_file or file
        if title and title != "Console":
            names.add(f"{file}: {title}")
    return _counted(names, endings)


def _vitest(text: str) -> Tally | None:
    endings = find_all(r"^ +Tests {2}(.*\(\d+\)|no tests)$", text)
    return _counted(find_all(r"^ FAIL {2}(.+?)(?: \[ .* \])?$", text), endings)


def _counted(names: Iterable[str], endings: list[str]) -> Tally | None:
    passes, skips = add_up(r"(\d+) passed", endings), add_up(r"(\d+) (?:skipped|todo)", endings)
    return Tally(frozenset(names), passes, skips) if endings else None


def _sum(pattern: str, text: str) -> int:
    return sum(map(int, find_all(pattern, text)))


def _node(text: str) -> Tally | None:
    """As TAP, which other runners print too, or in its `spec` form."""
    passes = find_all(_PASSES, text)
    skips = _sum(r"^[#\u2139] skip(?:ped)? +(\d+)$", text)
    return Tally(_failed_tests(text), sum(map(int, passes)), skips) if passes else None


def _tap(text: str) -> Tally | None:
    """TAP that ends with its plan and no counts, and the summaries of tap's and tape's own reporters."""
    if summaries := find_all(r"^ *(?:Asserts: .*?(\d+) pass.*|passing: +(\d+))$", text):
        return Tally(frozenset(find_all(r"^ *✖ (.+)$", text)), sum(int("".join(one)) for one in summaries))
    if find_all(_PASSES, text) or not find_all(r"^1\.\.\d+", text):
        return None
    passed = find_all(r"^ *ok \d+(?!.* # time=)(.*)$", text)
    skips = sum("# SKIP" in one.upper() for one in passed)
    return Tally(
        frozenset(re.sub(r" # time=\S+( \{)?", "", one) for one in _failed_tests(text)), len(passed) - skips, skips
    )


def _first_tap(text: str) -> Tally | None:
    """tap 0.x. It names no failed test, so only a run without any is read. Each file's exit counts as a test too."""
    totals = re.findall(r"^total \.+ (\d+)/(\d+)$", text, re.MULTILINE)
    if not totals or any(passed != ran for passed, ran in totals):
        return None
    files = len(find_all(r"^ok .+ \.+ \d+/\d+$", text))
    return Tally(frozenset(), sum(int(passed) for passed, _ in totals) - files)


def _ava(text: str) -> Tally | None:
    """lab ends in the same words when all pass."""
    if not find_all(r"^ *\d+ (tests? (passed|failed)|uncaught exceptions?)\b(?!:)", text):
        return None
    names = find_all(r"^ {2}(?:✘ \[fail\]:|✖) (.+?)(?: (?:Error thrown|Rejected promise) .*)?$", text)
    names = [name.strip() for name in names if not re.match(r"\d+:\d+ |\S+ exited with a non-zero", name)]
    names += find_all(r"^ {2}(Uncaught exception in \S+)$", text)
    passes = _sum(r"^ *(\d+) tests? passed", text) or len(
        find_all(r"^ {2}✔ ", text)
    )  # With failures it gives no count.
    return Tally(frozenset(names), passes, _sum(r"^ *(\d+) tests? skipped", text))


def _uvu(text: str) -> Tally | None:
    passes = find_all(r"^ +Total: +\d+\n +Passed: +(\d+)$", text)
    names = frozenset(" ".join(name.split()) for name in find_all(r'^ +FAIL {2}(.*".*")$', text))
    return Tally(names, sum(map(int, passes)), _sum(r"^ +Skipped: +(\d+)$", text)) if passes else None


def _jasmine(text: str) -> Tally | None:
    endings = find_all(r"^\d+ specs?, \d+ failures?.*$", text)
    names = find_all(r"^\d+\) (.+)\n +Message:$", text)
    total, failed, skips = (add_up(rf"(\d+) {word}", endings) for word in ("spec", "failure", "pending"))
    return Tally(frozenset(names), total - failed - skips, skips) if endings else None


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
    return Tally(frozenset(names), sum(map(int, passes)), _sum(r"^ +(\d+) skip$", text)) if passes else None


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
