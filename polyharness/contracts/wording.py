"""A session's losses in plain lines, for people and agents alike."""

from collections.abc import Iterator

from polyharness.base.text import listed, plural
from polyharness_graph.contracts.model import ContractChange, Impact, Unserved
from polyharness_graph.model import Problem

_NAMES_OF = "the top-level names of "
LIMITS = "Behaviour, signatures and the members of classes are not compared."


def place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file or ""


def unsure(doubt: str | None) -> str:
    return f" (not sure: {doubt})" if doubt else ""


def not_served(call: Unserved) -> str:
    return f"{call.provider} {'may' if call.doubt else 'does'} not serve {call.name}"


def what_was_compared(change: ContractChange) -> str:
    if not change.compared:
        return "Nothing was compared: poly found no API in it, and no package whose names it can read."
    packages = [one.removeprefix(_NAMES_OF) for one in change.compared if one.startswith(_NAMES_OF)]
    others = [one for one in change.compared if not one.startswith(_NAMES_OF)]
    return f"Compared: {listed(others + [_NAMES_OF + listed(packages, 3)] * bool(packages))}."


def what_was_searched(impact: Impact) -> str:
    missed = {problem.repo for problem in impact.unsearched if not problem.path}
    inside = plural(sum(sha is None for sha in impact.searched.values()), "repo")
    if outside := sum(sha is not None and name not in missed for name, sha in impact.searched.items()):
        return f"Searched the session's {inside} and {plural(outside, 'other indexed repo')}."
    advice = "" if missed else " No other repo is indexed; add some with `poly index`."
    return f"Searched only the session's {inside}.{advice}"


def lines_at_risk(impact: Impact, repo: str | None = None) -> list[str]:
    """The sure ones first. With `repo`, only those in it or broken by it."""
    found = [
        (use.doubt, f"{use.repo}: {use.file}:{use.line}: in {change.repo}, {loss}")
        for change in impact.repos
        for loss in change.losses
        for use in loss.uses
        if repo in (None, use.repo, change.repo)
    ]
    found += [
        (call.doubt, f"{call.repo}: {call.file}:{call.line}: {not_served(call)}")
        for call in impact.unserved
        if repo in (None, call.repo, call.provider)
    ]
    return [line + unsure(doubt) for doubt, line in sorted(found, key=lambda pair: pair[0] is not None)]


def impact_lines(impact: Impact) -> Iterator[str]:
    if not impact.repos:
        yield "No repo has changed, so nothing was compared."
        return
    yield from lines_at_risk(impact) or ["No line was found that uses anything that was removed or broken."]
    for change in impact.repos:
        yield f"{change.repo}: {what_was_compared(change)}"
        if unused := [str(loss) for loss in change.losses if not loss.uses]:
            yield f"  Removed or broken, but no use was found: {listed(unused)}."
        for call in (call for call in change.calls if call.concern):
            yield f"  {call.repo} calls {call.name} at {place(call.file, call.line)}, and {call.concern}."
        yield from (f"  Not compared: {_problem(problem)}" for problem in change.unknown)
    yield from (f"Not searched: {problem.repo}: {_problem(problem)}" for problem in impact.unsearched)
    yield f"{what_was_searched(impact)} {LIMITS}"


def _problem(problem: Problem) -> str:
    return ": ".join(filter(None, (place(problem.path, problem.line), problem.reason)))
