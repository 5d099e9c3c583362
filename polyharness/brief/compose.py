"""The brief's sections, in order."""

from polyharness.brief import checkouts, history, related
from polyharness.brief.budget import fit
from polyharness.brief.remarks import remarks_by_repo
from polyharness.brief.roles import lead_role, repo_agent_role
from polyharness.config import load_config
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.session.local import LocalSession
from polyharness.text import estimate_tokens


def build_brief(local: LocalSession, repo: str | None = None, *, tokens: int | None = None, task: str = "") -> str:
    """For the agent of `repo`, or for the lead. `task` is what it is about to be asked."""
    session = local.state()
    repo = repo and session.repo(repo).name
    role = repo_agent_role(session, repo) if repo else lead_role(session)
    tokens = (tokens or load_config(local.home).brief_tokens) - estimate_tokens(role + "\n\n")
    paths = local.checkouts(session)
    graph = graph_of_checkouts(local.home, paths)
    upstreams = (
        [session.repos[name] for name in graph.upstreams(repo, transitive=True)] if repo and repo in paths else []
    )
    own_turns = [turn for turn in session.turns.values() if turn.started.repo == repo]
    other_turns = [turn for turn in session.turns.values() if turn.started.repo != repo]
    sections = [
        history.purpose(session, tokens),
        history.what_people_said(session, repo, tokens),
        *history.notes(session, tokens),
        history.plan(session, tokens),
        related.earlier_sessions(session, tokens),
        checkouts.repo_states(session, paths, remarks_by_repo(session, paths, graph), repo),
        checkouts.upstream_changes(upstreams, paths, tokens),
        checkouts.instructions(paths.get(repo or ""), tokens),
        related.attached_files(session),
        history.other_notes(session, tokens),
        history.turns("Your earlier turns", own_turns, tokens, share=0.12),
        history.turns("What other agents did", other_turns, tokens, share=0.05),
    ]
    return f"{role}\n\n{fit(sections, tokens)}"
