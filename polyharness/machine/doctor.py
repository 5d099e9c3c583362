"""What this machine has, what it lacks, and how to mend each lack."""

import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.parallel import for_each
from polyharness.base.text import age, plural, size
from polyharness.config import Config, load_config
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.forges import forge_for
from polyharness.forges.site import configured_sites, find_site
from polyharness.git import Git
from polyharness.machine.agent_checks import examine_agents
from polyharness.machine.findings import DoctorCheck, State, failed
from polyharness.redaction import Redactor
from polyharness.repos.address import Address
from polyharness.repos.published.copy import STALE_SECONDS, graph_copies
from polyharness.repos.sources import load_sources
from polyharness.runner.running import MissingProgramError, Runner
from polyharness.session.listing import list_local
from polyharness.stores.configured import configured_stores
from polyharness.team.stores import examine_store

_OLDEST_GIT = (2, 39)
_LITTLE_SPACE, _NO_SPACE = 5e9, 2e8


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
        "agents": lambda: examine_agents(home, config),
        "secrets": _scanner,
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
        found.append(DoctorCheck(area, area, "problem", f"{error}.", "Mend that, and run `poly doctor` again."))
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


def _scanner() -> Iterator[DoctorCheck]:
    Redactor().check_scanner()
    yield DoctorCheck("secrets", "scanner", "ok", "It works.")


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
        yield DoctorCheck("forges", "any", "absent", "None is in config, in a source or in a session yet.")


def _toolchains() -> Iterator[DoctorCheck]:
    for ecosystem in ECOSYSTEMS.values():
        program = ecosystem.version_command[0]
        try:
            with tempfile.NamedTemporaryFile() as log:
                said = Runner(Path.cwd(), Path(log.name), seconds=30).read(ecosystem.version_command)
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
        fix = f"`poly show {id}` says how, and `poly forget {id}` erases it."
        yield DoctorCheck("data", "sessions", "warning", f"The session {id} is damaged.", fix)
    yield DoctorCheck("data", "sessions", "ok", f"{sum(row.state == 'open' for row in sessions)} open")
    sources = load_sources(home)
    graphs = [contents for copy in graph_copies(home) if (contents := copy.contents())]
    for folder in (source.folder for source in sources if source.folder and not source.folder.exists()):
        fix = f"Bring it back, or run `poly index --remove {shlex.quote(str(folder))}`."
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
            fix = "Run `poly sync`. If it stays old, see whether the job that publishes it still runs."
            yield DoctorCheck("data", "graph", "warning", text, fix)
        else:
            yield DoctorCheck("data", "graph", "ok", text)


def _disk(home: Home) -> Iterator[DoctorCheck]:
    for name, folder in (("data", home.data), ("cache", home.cache)):
        existing = next(filter(Path.exists, (folder, *folder.parents)))
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            fix = "Mend that folder, or set POLY_HOME to another."
            yield DoctorCheck("disk", name, "problem", f"poly cannot write in {existing}.", fix)
            continue
        free = shutil.disk_usage(existing).free
        state: State = "problem" if free < _NO_SPACE else "warning" if free < _LITTLE_SPACE else "ok"
        fix = "Run `poly clean`, and finish old sessions with `poly close`."
        yield DoctorCheck("disk", name, state, f"{size(free)} free for {folder}", None if state == "ok" else fix)
