"""Reading what pytest and unittest print."""

import re

from polyharness.ecosystems.tally import Tally, add_up, find_all

_PYTEST_ENDING = r"^=* ?((?:\d+ [a-z ]+(?:, )?)+|no tests ran) in [\d.]+(?:s| seconds)(?: \([\d:]+\))? ?=*$"
# pytest-pretty. It cuts the names of failed tests short, so only a run without any is read.
_PRETTY_ENDING = r"^Results \([\d.]+s\):((?:\n +\d+ (?!failed|error)[a-z]+$)+)(?!\n +\d)"
_UNLOADED = "unittest.loader._FailedTest"


def read_pytest(text: str) -> Tally | None:
    endings = find_all(_PYTEST_ENDING, text) + find_all(_PRETTY_ENDING, text)
    summaries = "".join(part.partition("\n=")[0] for part in re.split(r"=+ short test summary info =+", text)[1:])
    names = find_all(
        r"^(?:FAILED|ERROR|SUBFAILED(?:\[.*?\]|\(.*?\)| )*) ?(\S[^\[\n]*?(?:\[.*?\])?)(?: - .*)?$", summaries
    )
    passes, skips = add_up(r"(\d+) passed", endings), add_up(r"(\d+) skipped", endings)
    unloaded = frozenset(name for name in names if "::" not in name)
    return Tally(frozenset(names), passes, skips, unloaded) if endings else None


def read_unittest(text: str) -> Tally | None:
    totals = find_all(r"^Ran (\d+) tests? in [\d.]+s$", text)
    found = re.findall(r"^={20,}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([^)]+)\)", text, re.MULTILINE)
    places = ((method, place.removeprefix(f"{_UNLOADED}.")) for method, place in found)
    names = {place if place.endswith(method) else f"{place}.{method}" for method, place in places}
    skips = add_up(r"skipped=(\d+)", find_all(r"^(?:OK|FAILED|NO TESTS RAN) \(.*\)$", text))
    unloaded = frozenset(method for method, place in found if place.startswith(_UNLOADED))
    passes = max(sum(map(int, totals)) - len(names) - skips, 0)
    return Tally(frozenset(names), passes, skips, unloaded) if totals else None
