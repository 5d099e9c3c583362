"""Linking, verifying, pull requests and their checks."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from polyharness.base.errors import PolyError
from polyharness.base.text import plural, shorten
from polyharness.mcp.caller import Caller, Tool, about, paged

if TYPE_CHECKING:
    from polyharness.delivery.ci.vector import Vector
_TESTS_NAMED = 10
_LOG_LINES = 25
_ERROR = re.compile(r"\b\w*(?:Error|Exception): .+")


def link(caller: Caller, linked: Annotated[bool, about("false restores the released versions")] = True) -> str:
    """Make consumers use the session's checkouts of their upstreams again."""
    from polyharness.linking.api import set_links

    result = set_links(caller.local, [caller.repo] if caller.repo else None, linked=linked)
    lines = [f"{one.repo}: {one.error.message if one.error else one.state}" for one in result.repos]
    lines += [
        f"{one.repo} is {'' if proof.proven else 'NOT '}linked to {proof.package}: {proof.evidence}"
        for one in result.repos
        for proof in one.links
    ]
    return "\n".join(lines) or "No repo in this session uses a package of another."


def verify(
    caller: Caller, repo: Annotated[str | None, about("Only this repo. Defaults to all")] = None, page: int = 1
) -> str:
    """Test repos against their upstreams' changes and say who must fix each failure."""
    from polyharness.delivery.lessons import failed_logs, with_lessons
    from polyharness.runner.logs import log_tail
    from polyharness.verify.api import VerifyOptions, verify
    from polyharness.verify.status import experiments_folder

    lines: list[str] = []
    shown: dict[str, str] = {}
    verdicts = verify(caller.local, VerifyOptions(repos=[repo] if repo else ()), author=caller.author).repos
    for one in verdicts:
        owners = f" To fix in: {', '.join(one.owners)}." if one.owners else ""
        lines.append(f"{one.repo}: {one.verdict}. {one.reason}{owners} {_in_tools(one.hint or '', caller)}".rstrip())
        lines += [f"  failing: {test}" for test in one.new_failures[:_TESTS_NAMED]]
        lines += [f"  broken: {use}" for use in one.broken_uses[:_TESTS_NAMED]]
        lines += [f"  {fact}" for fact in (*one.steps, *one.pairs)]
        lines += [f"  not run: {file.path}: {file.reason}" for file in one.unchecked[:_TESTS_NAMED]]
        lines += [f"  also fails without the session's changes: {test}" for test in one.known_failures[:_TESTS_NAMED]]
        if one.verdict != "pass" and one.experiments and (log := one.experiments[0].log):
            tail = _without_folders(log_tail(log, lines=_LOG_LINES), experiments_folder(caller.local))
            lines += [f"  log: {log}", *_unless_shown(tail, one.repo, shown)]
    answer = paged(caller.local.redactor.redact("\n".join(lines)), page)
    return with_lessons(caller.local, caller.repo, answer, failed_logs(verdicts) if page == 1 else [])


def _in_tools(hint: str, caller: Caller) -> str:
    """A hint is written for a person, who has commands."""
    how = "a message to the lead, who sets `breaking` in the plan" if caller.repo else "set_plan, giving `breaking`"
    return re.sub(
        r"(with|run) `poly plan --breaking [^`]*`", lambda found: f"{found[1].replace('run', 'use')} {how}", hint
    )


def _without_folders(text: str, experiments: Path) -> str:
    """A path in an experiment's copy is of no use to an agent, and is most of a traceback."""
    return re.sub(rf"{re.escape(str(experiments))}(/[^/\s]+)+?(?=(/[^/\s]+){{1,3}}(\s|$))", "…", text)


def _unless_shown(tail: str, repo: str, shown: dict[str, str]) -> list[str]:
    """One break upstream fails every consumer in the same way. `shown` has each log's errors, with its repo."""
    errors = "\n".join(dict.fromkeys(_ERROR.findall(tail)))
    if errors and (first := shown.setdefault(errors, repo)) != repo:
        return [f"  It fails with the same error as {first}."]
    return [f"  > {line}" for line in tail.splitlines()]


def open_prs(
    caller: Caller,
    message: Annotated[str | None, about("The commit message for uncommitted work")] = None,
    title: Annotated[str | None, about("The title of the pull requests")] = None,
) -> str:
    """Commit, push and open or update the linked draft pull requests. The person is asked first."""
    from polyharness.delivery.pulls.api import open_pull_requests, outgoing_work
    from polyharness.delivery.pulls.options import PullOptions

    local, options = caller.local, PullOptions(message=message, title=title)
    if not (outgoing := outgoing_work(local, options)):
        return "No repo has changed."
    lines = [f"{one.repo}: {plural(len(one.commits), 'commit')}" for one in outgoing]
    lines += [
        f"To commit in {one.repo}: {shorten(', '.join(one.uncommitted), 300)}" for one in outgoing if one.uncommitted
    ]
    lines += [f"Left out of {one.repo}: {shorten(', '.join(one.left_out), 300)}" for one in outgoing if one.left_out]
    lines += [f"{label}: {text}" for label, text in (("Title", title), ("Commit message", message)) if text]
    if not caller.confirm(f"Push {plural(len(outgoing), 'repo')} and open pull requests", "\n".join(lines)):
        raise PolyError("The person did not agree, so nothing was pushed.", hint="They can run `poly pr` themselves.")
    return paged(_summary(open_pull_requests(local, options, author=caller.author)))


def ci_status(caller: Caller, page: int = 1) -> str:
    """Show each pull request's CI state, and one result for the session."""
    from polyharness.delivery.ci.api import read_ci

    return paged(_summary(read_ci(caller.local)), page)


def ci_log(
    caller: Caller,
    repo: str,
    check: Annotated[str | None, about("A check's name from ci_status")] = None,
    page: int = 1,
) -> str:
    """Show the logs of a repo's failed CI checks, cut down to the failure."""
    from polyharness.delivery.ci.api import check_log
    from polyharness.delivery.lessons import with_lessons

    log = check_log(caller.local, repo, check)
    return with_lessons(caller.local, caller.repo, paged(log, page), [log] if page == 1 else [])


def _summary(vector: "Vector") -> str:
    from polyharness.delivery.ci.judging import FIX_IT

    lines = [f"Result: {vector.state}"]
    for one in vector.repos:
        place = (one.pr.url or f"branch {one.pr.branch}") if one.pr else None
        # The step for a person is `poly fix`, which an agent may not run.
        step = "Read its log with ci_log." if one.next_step == FIX_IT else one.next_step
        rules = one.rules.describe() if one.rules else None
        lines.append(" - ".join(filter(None, (f"{one.repo}: {one.state}", place, one.reason, step, rules))))
    return "\n".join(lines)


TOOLS = [
    Tool(link, for_repo_agents=True),
    Tool(verify, for_repo_agents=True),
    Tool(open_prs),
    Tool(ci_status, for_repo_agents=True, read_only=True),
    Tool(ci_log, for_repo_agents=True, read_only=True),
]
