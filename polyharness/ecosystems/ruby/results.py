"""The output of RSpec, Minitest and Test::Unit."""

import re

from polyharness.ecosystems.tally import Tally, add_up, find_all


def rspec_tally(text: str) -> Tally | None:
    """An example is known by its words, since its line moves."""
    endings = find_all(r"^(\d+ examples?, \d+ failures?.*)$", text)
    names = {f"{file} > {name}" for file, name in re.findall(r"(?m)^rspec '?\./([^\s:\[]+)\S* # (.*)$", text)}
    names |= set(find_all(r"^An error occurred while loading \./(\S+)\.$", text))
    failed, pending = add_up(r"(\d+) failure", endings), add_up(r"(\d+) pending", endings)
    return Tally(frozenset(names), add_up(r"^(\d+) example", endings) - failed - pending, pending) if endings else None


def minitest_tally(text: str) -> Tally | None:
    endings = find_all(r"^(\d+ (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors, \d+ skips)", text)
    names = find_all(r"^(?: *\d+\) )?(?:Failure|Error):\n(.+?#.+?)(?: \[.*\])?:$", text)
    failed, skipped = add_up(r"(\d+) (?:failures|errors)", endings), add_up(r"(\d+) skips", endings)
    return Tally(frozenset(names), add_up(r"^(\d+)", endings) - failed - skipped, skipped) if endings else None


def unit_tally(text: str) -> Tally | None:
    endings = find_all(r"^(\d+ tests, \d+ assertions, \d+ failures, \d+ errors, \d+ pendings.*)$", text)
    names = {f"{case}#{name}" for name, case in re.findall(r"(?m)^(?:Failure|Error): (.+?)\(([\w:]+)\)", text)}
    failed, skipped = add_up(r"(\d+) (?:failures|errors)", endings), add_up(r"(\d+) (?:pendings|omissions)", endings)
    return Tally(frozenset(names), add_up(r"^(\d+)", endings) - failed - skipped, skipped) if endings else None
