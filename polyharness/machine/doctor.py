"""What this machine has, what it lacks, and how to fix each lack."""

import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from polyharness.agents.adapters import node_shortfall, node_version, own_version
from polyharness.agents.catalogue import Agent, NotInstalledError, find_agent, known_agents
from polyharness.agents.checkup import Checkup, check_up
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.base.text import age, plural, size
from polyharness.config import Config, load_config
from polyharness.config.sandbox import MachineSettings
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.forges import forge_for
from polyharness.forges.site import configured_sites, find_site
from polyharness.git import Git
from polyharness.native.settings import SETTINGS
from polyharness.redaction import Redactor
from polyharness.repos.address import Address
from polyharness.repos.published.copy import STALE_SECONDS, graph_copies
from polyharness.repos.sources import load_sources
from polyharness.runner.running import MissingProgramError, Runner
from polyharness.runner.sandbox.choosing import Lack, find_sandbox
from polyharness.session.listing import list_local
from polyharness.stores.configured import configured_stores
from polyharness.team.stores import examine_store

_OLDEST_GIT = (2, 39)
_LITTLE_SPACE, _NO_SPACE = 5e9, 2e8
State = Literal["ok", "absent", "warning", "problem"]
_SIGNED_IN = {True: "signed in", False: "not signed in", None: "does not say whether it is signed in"}


@dataclass(frozen=True)
class AgentFacts:
    tested_version: str | None
    node_needed: str | None
    node_version: str | None = None
    version: str | None = None
    signed_in: bool | None = None
    """None if the agent does not say, or was not started."""
    can_be_fixed: bool = False
    """`--fix` would install the tested adapter."""


@dataclass(frozen=True)
class DoctorCheck:
    area: str
    name: str
    state: State
    """`absent` is for what only some people need."""
    detail: str
    fix: str | None = None
    agent: AgentFacts | None = None


def failed(area: str, name: str, error: PolyError, state: State = "problem") -> DoctorCheck:
    return DoctorCheck(area, name, state, error.message, error.hint or "`poly doctor -v` shows what was tried.")


@dataclass(frozen=True)
class Diagnosis:
    ok: bool
    """Whether nothing is a `problem`."""
    checks: list[DoctorCheck]


def diagnose(home: Home) -> Diagnosis:
    """Leaves nothing changed. With a broken config, the rest is checked as if there were none."""
    try:
        config = load_config(home)
        state = "" if home.config_file.exists() else " (not written yet)"
        about_config = DoctorCheck("config", "file", "ok", f"{home.config_file}{state}")
    except PolyError as error:
        config, about_config = Config(), failed("config", "file", error)
    checks: dict[str, Callable[[], Iterator[DoctorCheck]]] = {
        "git": _git,
        "agents": lambda: _agents(home, config),
        "secrets": _scanner,
        "sandbox": lambda: _sandbox(MachineSettings(home, config.sandbox)),
        "stores": lambda: _stores(home, config),
        "forges": lambda: _forges(home, config),
        "toolchains": _toolchains,
        "data": lambda: _data(home),
        "disk": lambda: _disk(home),
    }
    results = for_each(checks, lambda area: _findings(area, checks[area]), doing="Checking")
    findings = [about_config, *(one for found in results.values() if isinstance(found, list) for one in found)]
    return Diagnosis(all(finding.state != "problem" for finding in findings), findings)


def _findings(area: str, check: Callable[[], Iterator[DoctorCheck]]) -> list[DoctorCheck]:
    """A check that fails keeps what it had found, and stops no other."""
    found: list[DoctorCheck] = []
    try:
        found.extend(check())
    except PolyError as error:
        found.append(failed(area, area, error))
    except OSError as error:
        found.append(DoctorCheck(area, area, "problem", f"{error}.", "Fix that, and run `poly doctor` again."))
    return found


def _git() -> Iterator[DoctorCheck]:
    version = Git().run("version").removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_GIT:
        yield DoctorCheck("git", "version", "ok", version)
    else:
        yield DoctorCheck("git", "version", "problem", f"{version} is too old.", "Install git 2.39 or newer.")
    if ident := Git().attempt("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"):
        yield DoctorCheck("git", "identity", "ok", ident.rpartition(">")[0] + ">")
    else:
        fix = "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`."
        yield DoctorCheck("git", "identity", "warning", "Sessions and commits would not say who you are.", fix)


def _agents(home: Home, config: Config) -> Iterator[DoctorCheck]:
    """Each one that is installed is started for real."""
    agents = known_agents(home, config)
    chosen = {config.default_agent, *(settings.agent for settings in config.repos.values())}
    for name, found in for_each(agents, lambda name: _examine_agent(agents[name], needed=name in chosen)).items():
        yield failed("agents", name, found) if isinstance(found, PolyError) else found
    for name in sorted(filter(None, chosen - agents.keys())):
        try:
            find_agent(home, name, config)
        except PolyError as error:
            yield failed("agents", name, error)
    if not any(agent.installed for agent in agents.values()):
        is_fixable = any(agent.lacks_only_adapter and agent.is_installable for agent in agents.values())
        fix = "Run `poly doctor --fix`." if is_fixable else "Install one of those above."
        yield DoctorCheck("agents", "any", "warning", "No agent can be started.", fix)


def _examine_agent(agent: Agent, *, needed: bool) -> DoctorCheck:
    """A fault is a problem only in an agent that config chooses."""
    fault: State = "problem" if needed else "warning"
    shortfall = node_shortfall(agent) if agent.installed or agent.lacks_only_adapter or needed else None
    facts = AgentFacts(tested_version=agent.tested, node_needed=agent.node, node_version=None)
    if not agent.installed:
        return _missing_agent(agent, fault, facts, shortfall, needed=needed)
    checkup = check_up(agent)
    if agent.common_name and not (checkup.speaks_acp or needed):
        detail = f"{agent.program} does not speak ACP, so it is probably another tool of that name."
        return DoctorCheck("agents", agent.name, "absent", detail, f"Install it with `{agent.install_command}`.", facts)
    is_outdated = own_version(agent) not in (None, agent.tested)
    is_broken = bool(checkup.error and checkup.error.failure != "needs_login")
    facts = replace(
        facts,
        version=checkup.version,
        node_version=agent.node and node_version(agent),
        signed_in=checkup.signed_in,
        can_be_fixed=agent.is_installable and (is_outdated or is_broken) and not shortfall,
    )
    found = DoctorCheck("agents", agent.name, "ok", _describe_agent(agent, checkup, facts), None, facts)
    if error := checkup.error:
        said = Redactor().redact(error.message)
        detail = f"{found.detail}. {said}" if checkup.speaks_acp and is_broken else said if is_broken else found.detail
        fix = error.advice or "Check its settings, and those under [agents] in config.toml."
        return replace(found, state=fault, detail=detail, fix=fix)
    if shortfall:
        return replace(found, state="warning", fix=f"{shortfall.message} {shortfall.hint}")
    if is_outdated:
        return replace(found, state="warning", fix="`poly doctor --fix` installs the tested version.")
    return found


def _missing_agent(
    agent: Agent, fault: State, facts: AgentFacts, shortfall: PolyError | None, *, needed: bool
) -> DoctorCheck:
    error = NotInstalledError(agent)
    if agent.install_command and not (needed or agent.lacks_only_adapter):
        node = f" It needs Node {agent.node} or newer." if agent.node else ""
        return DoctorCheck("agents", agent.name, "absent", f"Not installed.{node}", error.hint, facts)
    if shortfall:
        return DoctorCheck("agents", agent.name, fault, f"{error.message} {shortfall.message}", shortfall.hint, facts)
    facts = replace(facts, can_be_fixed=agent.is_installable)
    return DoctorCheck("agents", agent.name, fault, error.message, error.hint, facts)


def _describe_agent(agent: Agent, checkup: Checkup, facts: AgentFacts) -> str:
    tested = f"tested: {agent.tested}" if agent.tested else "not tested with poly"
    parts = [f"{checkup.version or 'An unknown version'} ({tested})", _SIGNED_IN[checkup.signed_in]]
    if agent.node:
        parts.append(f"Node {facts.node_version or 'not on PATH'} (needs {agent.node})")
    if _is_connected(agent):
        parts.append("connected")
    return ", ".join([*parts, str(agent.program)])


def _is_connected(agent: Agent) -> bool:
    with suppress(PolyError, OSError):
        return agent.name in SETTINGS and SETTINGS[agent.name]().is_connected()
    return False


def _scanner() -> Iterator[DoctorCheck]:
    Redactor().check_scanner()
    yield DoctorCheck("secrets", "scanner", "ok", "It works.")


def _sandbox(machine: MachineSettings) -> Iterator[DoctorCheck]:
    if machine.sandbox == "off":
        fix = 'To turn it on, remove `sandbox = "off"` from config.toml, and unset POLY_SANDBOX.'
        yield DoctorCheck(
            "sandbox", "repo code", "absent", "The sandbox is off, so this code can access all your files.", fix
        )
    elif isinstance(found := find_sandbox(machine.home), Lack):
        state: State = "problem" if machine.sandbox == "required" else "warning"
        yield DoctorCheck("sandbox", "repo code", state, f"It cannot be sandboxed: {found.reason}.", found.remedy)
    else:
        detail = f"It runs in {found.name}. Agents are limited only by their own sandboxes."
        yield DoctorCheck("sandbox", "repo code", "ok", detail)


def _stores(home: Home, config: Config) -> Iterator[DoctorCheck]:
    stores = configured_stores(config)
    for name, caveat in for_each(stores, lambda name: examine_store(home, stores[name])).items():
        if isinstance(caveat, PolyError):
            yield failed("stores", name, caveat)
        else:
            yield DoctorCheck("stores", name, "warning" if caveat else "ok", stores[name].url, caveat)
    if not stores:
        fix = "To share sessions, run `poly init --store URL`."
        yield DoctorCheck("stores", "any", "absent", "Sessions stay on this machine.", fix)


def _forges(home: Home, config: Config) -> Iterator[DoctorCheck]:
    """The forges in config, and those that host a source or a session's repos."""
    configured = [site.host for site in configured_sites(config)]
    used = [Address.parse(repo.url).host for session in list_local(home) for repo in session.repos]
    with suppress(PolyError):  # Another check reports it.
        used += [found[1] for source in load_sources(home) if (found := source.organisation())]
    sites = {site.host: site for host in (*configured, *used) if host and (site := find_site(config, host))}
    logins = for_each(sites, lambda host: (forge := forge_for(config, host)) and forge.login())
    for host, login in logins.items():
        if isinstance(login, PolyError):
            yield failed("forges", host, login, "problem" if host in configured else "warning")
        else:
            yield DoctorCheck("forges", host, "ok", f"Signed in as {login}.")
    if not sites:
        yield DoctorCheck("forges", "any", "absent", "No forge is named in your config, sources or sessions yet.")


def _toolchains() -> Iterator[DoctorCheck]:
    for ecosystem in ECOSYSTEMS.values():
        program = ecosystem.version_command[0]
        try:
            with tempfile.TemporaryDirectory() as empty:  # In a checkout, its files could choose the program.
                said = Runner(Path(empty), Path(empty, "log"), seconds=30).read(ecosystem.version_command)
        except MissingProgramError:
            fix = f"To set up and verify {ecosystem.name} projects, install {program} and put it on PATH."
            yield DoctorCheck("toolchains", ecosystem.name, "absent", f"There is no program {program}.", fix)
        except (OSError, PolyError):
            fix = f"Run `{' '.join(ecosystem.version_command)}` to see why."
            yield DoctorCheck("toolchains", ecosystem.name, "warning", f"{program} does not work.", fix)
        else:
            version = said.strip().partition("\n")[0]
            yield DoctorCheck("toolchains", ecosystem.name, "ok", version if " " in version else f"{program} {version}")


def _data(home: Home) -> Iterator[DoctorCheck]:
    sessions = list_local(home)
    for id in (row.id for row in sessions if row.state == "damaged"):
        fix = f"`poly show {id}` shows the details, and `poly forget {id}` erases it."
        yield DoctorCheck("data", "sessions", "warning", f"The session {id} is damaged.", fix)
    yield DoctorCheck("data", "sessions", "ok", f"{sum(row.state == 'open' for row in sessions)} open")
    sources = load_sources(home)
    graphs = [contents for copy in graph_copies(home) if (contents := copy.contents())]
    for folder in (source.folder for source in sources if source.folder and not source.folder.exists()):
        fix = f"Restore it, or run `poly index --remove {shlex.quote(str(folder))}`."
        yield DoctorCheck("data", "sources", "warning", f"The folder {folder} is gone.", fix)
    if sources:
        yield DoctorCheck("data", "sources", "ok", plural(len(sources), "source"))
    elif not graphs:
        yield DoctorCheck(
            "data", "sources", "absent", "Nothing is indexed.", "Run `poly index` with a folder of repos."
        )
    for graph in graphs:
        seconds = time.time() - graph.indexed_at
        text = f"{plural(len(graph.repos), 'repo')} from {graph.store}, indexed {age(seconds)}"
        if seconds > STALE_SECONDS:
            fix = "Run `poly sync`. If it stays old, check that the job that publishes it still runs."
            yield DoctorCheck("data", "graph", "warning", text, fix)
        else:
            yield DoctorCheck("data", "graph", "ok", text)


def _disk(home: Home) -> Iterator[DoctorCheck]:
    for name, folder in (("data", home.data), ("cache", home.cache)):
        existing = next(filter(Path.exists, (folder, *folder.parents)))
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            fix = "Fix that folder, or set POLY_HOME to another."
            yield DoctorCheck("disk", name, "problem", f"poly cannot write in {existing}.", fix)
            continue
        free = shutil.disk_usage(existing).free
        state: State = "problem" if free < _NO_SPACE else "warning" if free < _LITTLE_SPACE else "ok"
        fix = "Run `poly clean`, and finish old sessions with `poly close`."
        yield DoctorCheck("disk", name, state, f"{size(free)} free for {folder}", None if state == "ok" else fix)
