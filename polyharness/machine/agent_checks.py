"""The agents' part of `poly doctor`: each one that is installed is started for real."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from polyharness.agents.adapters import own_version
from polyharness.agents.catalogue import Agent, NotInstalledError, find_agent, known_agents
from polyharness.agents.checkup import Checkup, check_up
from polyharness.agents.node import node_shortfall, node_version
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.config import Config
from polyharness.machine.findings import AgentFacts, DoctorCheck, State, failed
from polyharness.native.settings import SETTINGS
from polyharness.redaction import Redactor

_SIGNED_IN = {True: "signed in", False: "not signed in", None: "does not say whether it is signed in"}


def examine_agents(home: Home, config: Config) -> Iterator[DoctorCheck]:
    agents = known_agents(home, config)
    chosen = {config.default_agent, *(settings.agent for settings in config.repos.values())}
    for name, found in for_each(agents, lambda name: _examine(agents[name], needed=name in chosen)).items():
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


def _examine(agent: Agent, *, needed: bool) -> DoctorCheck:
    """A fault is a problem only in an agent that config chooses."""
    fault: State = "problem" if needed else "warning"
    shortfall = node_shortfall(agent) if agent.installed or agent.lacks_only_adapter or needed else None
    facts = AgentFacts(tested_version=agent.tested, node_needed=agent.node, node_version=None)
    if not agent.installed:
        return _missing(agent, fault, facts, shortfall, needed=needed)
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
    found = DoctorCheck("agents", agent.name, "ok", _describe(agent, checkup, facts), None, facts)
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


def _missing(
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


def _describe(agent: Agent, checkup: Checkup, facts: AgentFacts) -> str:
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
