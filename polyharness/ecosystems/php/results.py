"""The output of PHPUnit and Pest."""

import re

from polyharness.ecosystems.tally import Tally, add_up, find_all


def phpunit_tally(text: str) -> Tally | None:
    endings = find_all(r"^(OK \(\d+ tests?, .*|Tests: \d+, Assertions: .*|No tests executed!)$", text)
    # Risky tests and deprecations are numbered in the same way, under headings of their own.
    lists = find_all(r"^There (?:was|were) \d+ (?:failure|error)s?:$((?s:.*?))(?=^--$|^(?:FAILURES|ERRORS)!)", text)
    names = {
        name for one in lists for name in find_all(r'^\d+\) ([\w\\]+(?:::\w+)?(?: with data set (?:#\d+|".*?"))?)', one)
    }
    failed = add_up(r"(?:Errors|Failures): (\d+)", endings)
    skipped = add_up(r"(?:Skipped|Incomplete): (\d+)", endings)
    total = add_up(r"^(?:OK \(|Tests: )(\d+)", endings)
    return Tally(frozenset(names), max(total - failed - skipped, 0), skipped) if endings else None


def pest_tally(text: str) -> Tally | None:
    """Laravel's `artisan test` prints the same."""
    endings = find_all(r"^  Tests: +(\d+ (?:failed|passed|skipped|risky|deprecated|warning).*)$", text)
    names = {re.split(r" {2,}", name)[0] for name in find_all(r"^ +FAILED +(\S+ > .*)$", text)}
    counts = (
        add_up(r"(\d+) (?:passed|risky|deprecated|warning)", endings),
        add_up(r"(\d+) (?:skipped|incomplete|todo)", endings),
    )
    return Tally(frozenset(names), *counts) if endings else None
