"""The Python API. Each function does what its command does, and returns what that prints with `--json`.

They use the same config and data as `poly`, so POLY_HOME applies. Failures raise PolyError.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from polyharness.agents.permissions import Approve
from polyharness.base.home import Home
from polyharness.base.jsonable import jsonable
from polyharness.handoff.trust import grant_trust
from polyharness.indexing.api import index as index_sources
from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.resume import resume as resume_session
from polyharness.lifecycle.share import share as share_session
from polyharness.lifecycle.view import view_session
from polyharness.reports.status import find_anywhere, session_status
from polyharness.repos.questions import affected as find_affected
from polyharness.repos.questions import indexed_graph
from polyharness.session.lookup import find_session
from polyharness.supervisor.prompting import run_prompt
from polyharness_graph import Graph


def index(*sources: str) -> dict[str, Any]:
    """Add sources and index them, or with none refresh all."""
    return _as_json(index_sources(Home.from_environment(), sources))


def graph() -> Graph:
    """The indexed repos' graph. `to_networkx()` gives a copy with an arrow from each consumer to its producers."""
    return indexed_graph(Home.from_environment())


def affected(query: str, *, ecosystem: str | None = None, direct: bool = False) -> dict[str, Any]:
    """Who depends on a package, such as `ui@2.0.0`, on a repo or on an API."""
    return _as_json(find_affected(Home.from_environment(), query, ecosystem=ecosystem, direct=direct))


def new(
    name: str | None = None, *, repos: Sequence[str] = (), affected: Sequence[str] = (), intent: str | None = None
) -> dict[str, Any]:
    """Open a session. It installs nothing and starts no agent."""
    opened = new_session(Home.from_environment(), repos, name=name, intent=intent, affected=affected)
    return _as_json(view_session(opened.session))


def show(session: str) -> dict[str, Any]:
    """`session` is an id, its unique prefix, a name or a link."""
    return _as_json(session_status(find_anywhere(Home.from_environment(), session)))


def run(
    session: str,
    prompt: str,
    *,
    repos: Sequence[str] = (),
    each: bool = False,
    agent: str | None = None,
    approve: Approve | None = None,
) -> dict[str, Any]:
    """Prompt the lead, the agents of `repos` or of `each` repo, and wait. With no `approve`, requests are refused."""
    local = find_session(Home.from_environment(), session)
    return _as_json(run_prompt(local, prompt, repos=repos, each=each, agent=agent, approve=approve))


def share(session: str) -> dict[str, Any]:
    """Snapshot the session and publish it. As with `poly share`, this agrees that its repos may go to its store."""
    return _as_json(share_session(find_session(Home.from_environment(), session)))


def resume(source: str, *, trust: bool = False) -> dict[str, Any]:
    """Rebuild a session from its id, link or file. It runs nothing, and `run` does only after `trust`."""
    home = Home.from_environment()
    resumed = resume_session(home, source)
    if trust:
        grant_trust(find_session(home, resumed.id))
    return _as_json(replace(resumed, concerns=None) if trust else resumed)


def _as_json(result: object) -> dict[str, Any]:
    return dict(json.loads(json.dumps(result, default=jsonable)))
