"""Linking and verifying."""

from polyharness.mcp.caller import Caller, Tool, paged

_TESTS_NAMED = 10
_LOG_LINES = 25


def link(caller: Caller, linked: bool = True) -> str:
    """Relink consumers to the session's upstreams, or with false to their releases."""
    from polyharness.linking.api import set_links

    result = set_links(caller.local, [caller.repo] if caller.repo else None, linked=linked)
    lines = [f"{one.repo}: {one.error.message if one.error else one.state}" for one in result.repos]
    lines += [
        f"{one.repo} is {'' if proof.proven else 'NOT '}linked to {proof.package}: {proof.evidence}"
        for one in result.repos
        for proof in one.links
    ]
    return "\n".join(lines) or "No repo in this session uses a package of another."


def verify(caller: Caller, repo: str | None = None, page: int = 1) -> str:
    """Test repos against their upstreams' changes and say who must fix each failure."""
    from polyharness.runner.logs import log_tail
    from polyharness.verify.api import VerifyOptions, verify

    lines = []
    for one in verify(caller.local, VerifyOptions(repos=[repo] if repo else ()), author=caller.author).repos:
        owners = f" To fix in: {', '.join(one.owners)}." if one.owners else ""
        lines.append(f"{one.repo}: {one.verdict}. {one.reason}{owners} {one.hint or ''}".rstrip())
        lines += [f"  failing: {test}" for test in one.new_failures[:_TESTS_NAMED]]
        if one.verdict != "pass" and one.experiments and (log := one.experiments[0].log):
            lines += [f"  log: {log}", *(f"  > {line}" for line in log_tail(log, lines=_LOG_LINES).splitlines())]
    return paged(caller.local.redactor.redact("\n".join(lines)), page)


TOOLS = [Tool(link, for_repo_agents=True), Tool(verify, for_repo_agents=True)]
