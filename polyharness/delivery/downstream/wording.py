"""A result in words, for the log, the summary, the comment and JUnit alike."""

from collections import Counter
from dataclasses import replace

from polyharness.base.text import listed, plural
from polyharness.contracts.wording import place, unsure
from polyharness.delivery.downstream.audience import SEE_FOR_YOURSELF
from polyharness.delivery.downstream.result import SHOWN_BY_TESTS, UNANSWERED, Consumer, Downstream, Line, Verdict

LABELS: dict[Verdict, str] = {
    "upstream_break": "broken by this change",
    "needs_adapting": "to be adapted",
    "untested": "untested",
    "inconclusive": "inconclusive",
    "flaky": "flaky",
    "already_broken": "already broken",
    "pass": "passed",
    "compared": "compared and not tested",
    "unaffected": "unaffected",
}
NEEDS_NO_DETAIL: tuple[Verdict, ...] = ("pass", "compared", "unaffected")
_HOW_TO_DECLARE = (
    "If the break is intended, declare it: give the package a breaking version, or mark the pull request's title "
    "with `!`, as in `feat!: ...`."
)


def headline(result: Downstream) -> str:
    counts, total = Counter(one.verdict for one in result.consumers), plural(len(result.consumers), "consumer")
    unanswered = sum(counts[verdict] for verdict in UNANSWERED)
    if result.state == "failed":
        text = f"This change breaks {counts['upstream_break']:,} of {total}."
    elif result.state == "incomplete":
        text = f"There is no result for {unanswered:,} of {total}." if unanswered else "The check is incomplete."
    elif result.state == "declared":
        text = f"This change is declared as breaking, and {counts['needs_adapting']:,} of {total} must adapt."
    elif not (tested := count_tested(result)):
        text = "No consumer was tested."
    else:
        which = total if tested == len(result.consumers) else f"the {tested:,} tested of {total}"
        broken = f", {counts['already_broken']:,} of them already broken" * bool(counts["already_broken"])
        text = f"No new failure in {which}{broken}."
    return f"Shard {result.shard.index} of {result.shard.count}: {text}" if result.shard else text


def count_tested(result: Downstream) -> int:
    return sum(one.verdict in SHOWN_BY_TESTS for one in result.consumers)


def tally(result: Downstream) -> str:
    counts = Counter(one.verdict for one in result.consumers)
    return listed([f"{count:,} {LABELS[verdict]}" for verdict, count in counts.items()], len(LABELS))


def rows(result: Downstream) -> list[Consumer]:
    """Those that may not be named are one row for each verdict."""
    found, unnamed = [], Counter(one.verdict for one in result.consumers if one.repo is None)
    for one in result.consumers:
        if one.repo is not None:
            found.append(one)
        elif count := unnamed.pop(one.verdict, 0):
            found.append(replace(one, repo=plural(count, "private repo")))
    return found


def advice(result: Downstream) -> list[str]:
    lines = [_HOW_TO_DECLARE] if result.state == "failed" else []
    if any(one.repo is None and one.verdict not in NEEDS_NO_DETAIL for one in result.consumers):
        lines.append(f"A repo that is not known to be public is not named here. {SEE_FOR_YOURSELF}")
    return lines


def what_was_tested(result: Downstream) -> str:
    if not (tested := result.tested):
        return ""
    return (
        f"Tested {tested.upstream} at {(tested.pull_head or tested.commit)[:12]}, against its base {tested.base[:12]}."
    )


def spelled(line: Line) -> str:
    return f"{place(line.file, line.line)}: {line.what}{unsure(line.doubt)}"
