"""Which tests failed and how many passed, from a runner's output or from JUnit XML.

Every ecosystem is asked, since config's command may start any runner.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.tally import ANNOUNCED, STOP_OPTION, Tally, find_all

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def read_output(text: str) -> Tally | None:
    plain = _plain(text)
    found = [tally for one in ECOSYSTEMS.values() for tally in one.read_results(plain) if tally]
    failures = frozenset(name for tally in found for name in tally.failures)
    unloaded = frozenset(name for tally in found for name in tally.unloaded)
    passes, skips = sum(one.passes for one in found), sum(one.skips for one in found)
    return Tally(failures, passes, skips, unloaded) if found else None


def read_junit(files: Iterable[Path]) -> Tally | None:
    from defusedxml import ElementTree

    try:
        cases = [case for file in files for case in ElementTree.parse(file).iter("testcase")]
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    failed = [case for case in cases if case.find("failure") is not None or case.find("error") is not None]
    names = (".".join(filter(None, (case.get("classname"), case.get("name")))) for case in failed)
    skipped = sum(case.find("skipped") is not None for case in cases)
    return Tally(frozenset(names), len(cases) - len(failed) - skipped, skipped) if cases else None


def stops_early(command: str, output: str) -> bool:
    """Whether the command, or a script that it ran, was told to stop at a failure, or says that it did."""
    text = _plain(f"$ {command}\n{output}")
    return bool(find_all(rf"^\$ {STOP_OPTION}", text)) or any(one.stopped_early(text) for one in ECOSYSTEMS.values())


def hides_status(command: str, output: str) -> bool:
    """Whether the command, or a script that it ran, may exit with 0 after its runner has failed."""
    return bool(find_all(rf"{ANNOUNCED}.*[|;]", _plain(f"$ {command}\n{output}")))


def ends_in_failures(text: str) -> bool:
    plain = _plain(text)
    return any(one.ends_in_failures(plain) for one in ECOSYSTEMS.values())


def _plain(text: str) -> str:
    return _COLOURS.sub("", text).replace("\r\n", "\n")
