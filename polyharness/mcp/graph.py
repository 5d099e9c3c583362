"""How the repos fit together."""

from collections.abc import Iterator
from typing import Annotated

from polyharness.base.text import plural, shorten
from polyharness.contracts.api import affected_by
from polyharness.contracts.wording import impact_lines
from polyharness.mcp.caller import Caller, Tool, about, paged
from polyharness.memory.repo_ranking import rank_repos
from polyharness.repos import questions as graph
from polyharness_graph.answers import Affected

_LONGEST_LINE = 300


def find_repos(caller: Caller, query: str = "", page: int = 1) -> str:
    """Find the team's repos that match a task or a name, best first. With no query, list all."""
    described = {repo.name: shorten(_describe(repo), _LONGEST_LINE) for repo in graph.list_repos(caller.home)}
    lines = list(described.values())
    if query.strip():
        # The ranking's reasons are left out: they can quote work that this session's readers may not see.
        lines = [described[repo.name] for repo in rank_repos(caller.home, query) if repo.name in described]
    return paged("\n".join(lines) or "No indexed repo matches. The person can add more with `poly index`.", page)


def affected(
    caller: Caller, package: Annotated[str, about("NAME[@VERSION], a repo or an API")] = "", page: int = 1
) -> str:
    """List the repos that depend on a package. With no package, list the lines that this session's changes break."""
    if not package.strip():
        return paged(caller.local.redactor.redact("\n".join(impact_lines(affected_by(caller.local)))), page)
    answer = graph.affected(caller.home, package)
    if answer.kind is None:
        near = f" Did you mean {', '.join(answer.suggestions)}?" if answer.suggestions else ""
        return f"No indexed repo produces or uses {answer.package}.{near}"
    return paged("\n".join(_affected_lines(answer)), page)


def why(caller: Caller, repo: str, other: str) -> str:
    """Show the files and lines where one repo depends on another."""
    answer = graph.why(caller.home, repo, other)
    edges = dict.fromkeys(edge for chain in answer.chains for edge in chain.edges)
    lines = [
        f"{edge.consumer} uses {edge.name} of {edge.producer}: {_place(edge.file, edge.line)}{_doubt(edge.confidence)}"
        for edge in edges
    ]
    return "\n".join(lines) or "The graph has no dependency between them."


def _describe(repo: graph.IndexedRepo) -> str:
    parts = {"makes": repo.produces, "uses": repo.upstreams, "used by": repo.downstreams}
    return "; ".join([repo.name, *(f"{label} {', '.join(names)}" for label, names in parts.items() if names)])


def _affected_lines(answer: Affected) -> Iterator[str]:
    yield f"{answer.package} comes from {', '.join(answer.producers) or 'no indexed repo'}."
    if gaps := [problem for problem in answer.problems if problem.kind != "note"]:
        yield f"The answer may be incomplete: the index has {plural(len(gaps), 'gap')}, which `poly affected` lists."
    for one in answer.possible:
        yield (
            f"{one.repo} may use it: {_place(one.file, one.line)} names it, but poly cannot parse {one.ecosystem} "
            "files."
        )
    if not (answer.direct or answer.indirect or answer.transitive or answer.possible):
        unseen = "No use was found. One whose address is put together at run time cannot be seen."
        yield unseen if answer.kind == "api" or answer.may_have_callers else "No indexed repo uses it."
    for user in answer.direct:
        words = (_place(user.manifest, user.line), user.range, user.verdict)
        yield f"{user.repo}: {' '.join(filter(None, words))}{_doubt(user.confidence)}"
    yield from (f"{user.repo}: only in {user.lockfile}, at {', '.join(user.locked)}" for user in answer.indirect)
    yield from (f"{user.repo}: through {' > '.join(user.via)}" for user in answer.transitive)
    if answer.waves:
        yield f"Order: {'; then '.join(', '.join(wave) for wave in answer.waves)}"


def _place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file or "config"


def _doubt(confidence: float) -> str:
    return f" (inferred, {confidence:.0%} sure)" if confidence < 1 else ""


TOOLS = [
    Tool(find_repos, read_only=True),
    Tool(affected, for_repo_agents=True, read_only=True),
    Tool(why, read_only=True),
]
