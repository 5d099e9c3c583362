"""Config for a session's services, from its compose files, Procfiles and scripts. Nothing is run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote
from typing import Any, Literal, NamedTuple

import tomlkit

from polyharness.agents.processes import runs_under_agent
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.config import Config, load_config, set_config_values
from polyharness.ecosystems.base import Choice
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.projects import find_projects
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.services.addresses import fixed_address, likely_variable, mentions_of, on_loopback, variable_in
from polyharness.services.compose import ComposeService, compose_services
from polyharness.services.images import start_of
from polyharness.session.local import LocalSession
from polyharness.session.state import Session


@dataclass
class ProposedService:
    start: str
    source: str
    """Where that was found."""
    repo: str | None = None
    folder: str = "."
    ready: str | Literal[False] | None = None
    env: dict[str, str] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)

    @property
    def table(self) -> dict[str, Any]:
        keys = ("repo", "folder", "start", "ready", "env", "needs")
        return {key: value for key in keys if (value := getattr(self, key)) not in (None, ".", {}, [])}


@dataclass(frozen=True)
class ServicesProposal:
    services: dict[str, ProposedService]
    needs: dict[str, list[str]]
    """By repo, for its tests."""

    @property
    def text(self) -> str:
        """As it would be added to config.toml."""
        parts = [
            f"[services.{tomlkit.key(name).as_string()}]  # from {one.source}\n{tomlkit.dumps(_inline(one.table))}"
            for name, one in self.services.items()
        ]
        parts += [tomlkit.dumps({"repos": {repo: {"needs": needs}}}) for repo, needs in self.needs.items()]
        return "\n".join(parts).rstrip()


def propose_services(local: LocalSession) -> ServicesProposal:
    """What config has already is left as it is."""
    local.require_workspace()
    session = local.state()
    drafting = _Drafting(load_config(local.home), session, local.checkouts(session))
    for repo in drafting.checkouts:
        try:
            drafting.add_compose_file(repo)
        except PolyError as error:
            progress.notice(f"The compose file of {repo} is left out. {error.message}")
        except (OSError, ValueError, RecursionError) as error:  # As from a `build` that can be no path.
            progress.notice(f"The compose file of {repo} is left out: {shorten(str(error), 100)}.")
    edges = [edge for edge in graph_of_checkouts(local.home, drafting.checkouts).edges if edge.kind == "api"]
    calls = {
        (_Place(e.consumer, e.consumer_project or "."), _Place(e.producer, e.producer_project or ".")) for e in edges
    }
    for place in sorted({place for call in calls for place in call} | set(drafting.likely_places())):
        drafting.add_program(place)
    for consumer, provider in sorted(calls):
        drafting.add_call(consumer, provider, is_only_provider=sum(one == consumer for one, _ in calls) == 1)
    for repo in drafting.checkouts:
        drafting.add_named_services(repo)
    return drafting.finished()


def accept_services(local: LocalSession, proposal: ServicesProposal) -> None:
    if runs_under_agent(local):
        raise PolyError("An agent cannot change config.", hint="Ask the person to run `poly up --propose`.")
    services = {("services", name): _inline(one.table) for name, one in proposal.services.items()}
    set_config_values(local.home, services | {("repos", repo, "needs"): one for repo, one in proposal.needs.items()})


class _Place(NamedTuple):
    repo: str
    folder: str


@dataclass
class _Drafting:
    config: Config
    session: Session
    checkouts: dict[str, Path]
    services: dict[str, ProposedService] = field(default_factory=dict)
    needs: dict[str, list[str]] = field(default_factory=dict)

    def add_compose_file(self, repo: str) -> None:
        found = {one.name: one for one in compose_services(self.checkouts[repo])}
        jobs = {name: found[name] for one in found.values() for name in one.awaits if name in found}
        lasting = [one for one in found.values() if one.name not in jobs]
        called = {one.name for one in lasting for user in lasting if mentions_of(one.name, user.environment)[0]}
        programs: dict[_Place, ComposeService] = {}
        # A server and its workers are often built from one folder. The server stands for it.
        for one in sorted(lasting, key=lambda one: not (one.port or one.health_check or one.name in called)):
            if place := self._place_of(one):
                programs.setdefault(place, one)
        new = {place: self.add_program(place, one) for place, one in programs.items() if not self._name_at(place)}
        for place, one in programs.items():
            settings = self._add_needs(place, one, lasting)
            if not (name := new.get(place)):
                continue
            own = self.services[name]
            own.ready = own.ready or (None if one.name in called or one.port or "$PORT" in own.start else False)
            first = [jobs[job] for job in one.awaits if job in jobs and self._place_of(jobs[job]) == place]
            own.start = " && ".join([*(job.command for job in first if job.command), own.start])
            given = (f"{key}={_word(value, one)}" for key, value in settings.items() if key not in ("PORT", "HOST"))
            own.start = f"export {exported}; {own.start}" if (exported := " ".join(given)) else own.start
            if first and own.needs:  # Its own tests expect the database as those jobs leave it.
                self.needs.setdefault(place.repo, []).append(name)

    def add_named_services(self, repo: str) -> None:
        """Code that reads ORDERS_URL needs `orders`, whether or not one of its calls can be followed."""
        for name, service in list(self.services.items()):
            if service.repo not in (None, repo) and (
                variables := variable_in(self.checkouts[repo], name, is_only_provider=False)
            ):
                self._need(_Place(repo, "."), name, variables)

    def likely_places(self) -> Iterator[_Place]:
        """A repo that says how it is served needs no caller to be a service."""
        for repo, checkout in self.checkouts.items():
            if _from_procfile(checkout) or self._from_scripts(_Place(repo, "."), surely=True):
                yield _Place(repo, ".")

    def add_program(self, place: _Place, composed: ComposeService | None = None) -> str | None:
        """Returns its name, or None if there is no telling how it starts."""
        if name := self._name_at(place):
            return name
        folder = self.checkouts[place.repo] / place.folder
        if not (start := _from_procfile(folder) or self._from_scripts(place) or _from_compose(composed)):
            return None
        ready = re.search(r"(?:localhost|127\.0\.0\.1)(?::\d+)?(/[\w./-]+)", (composed and composed.health_check) or "")
        name = self._new_name(composed.name if composed else folder.name, place.repo)
        source = f"{start.why} in {place.repo}"
        self.services[name] = ProposedService(start.what, source, *place, ready[1] if ready else None)
        return name

    def add_call(self, consumer: _Place, provider: _Place, *, is_only_provider: bool) -> None:
        if (name := self._name_at(provider)) and consumer != provider:
            variables = variable_in(self.checkouts[consumer.repo], name, is_only_provider=is_only_provider)
            if name in self.services and self.services[name].ready is False:
                self.services[name].ready = None
            has_none = name in self.services and not self.services[name].env
            self._need(consumer, name, variables or (likely_variable(name) if has_none else {}))
            if not variables and name in self.services:
                self._mention_fixed_port(consumer.repo, provider.repo, name)

    def finished(self) -> ServicesProposal:
        before = {repo: self.config.for_repo(self.session.repos[repo]).needs for repo in self.needs}
        needs = {repo: list(dict.fromkeys([*before[repo], *more])) for repo, more in self.needs.items()}
        return ServicesProposal(self.services, {repo: one for repo, one in needs.items() if one != before[repo]})

    def _mention_fixed_port(self, consumer: str, provider: str, name: str) -> None:
        """Such a caller would not reach the service, and nothing else would say why."""
        variables = list(self.services[name].env)
        if found := fixed_address(self.checkouts[consumer], self.checkouts[provider], variables):
            progress.notice(
                f"{consumer} looks for {name} at {found}, but poly starts it on another port. "
                f"Make that line read the address from {variables[0]}."
            )

    def _add_needs(self, place: _Place, user: ComposeService, others: list[ComposeService]) -> dict[str, str]:
        """Returns the variables that lead to none of them."""
        settings = dict(user.environment)
        for other in (other for other in others if other is not user):
            variables, port = mentions_of(other.name, user.environment)
            if variables or other.name in user.depends_on:
                there = self._place_of(other)
                if needed := (there and self._name_at(there)) or self._add_image(other, port, place.repo):
                    self._need(place, needed, variables)
            settings = {key: value for key, value in settings.items() if key not in variables}
        return settings

    def _add_image(self, service: ComposeService, port: int | None, repo: str) -> str | None:
        """A name such as `db` is each repo's own."""
        source = f"{service.file.name} in {service.file.parent.name}"
        known = (name for name, one in self.services.items() if one.source == source and not one.repo)
        if name := next((name for name in known if service.name in (name, name.partition("-")[2])), None):
            return name
        is_configured = any(one.repo_among([self.session.repos[repo]]) for one in self.config.services.values())
        if is_configured or service.context or not (start := start_of(service, port)):
            return None
        self.services[name := self._new_name(service.name, repo)] = ProposedService(
            start.command, source, ready=start.ready
        )
        return name

    def _need(self, user: _Place, name: str, variables: dict[str, str]) -> None:
        if name in self.services:
            self.services[name].env = variables | self.services[name].env
        if (own := self.services.get(own_name := self._name_at(user) or "")) and name not in (own_name, *own.needs):
            own.needs.append(name)
        if name not in self.services or self.services[name].repo != user.repo:  # Its own may be only for `poly up`.
            self.needs.setdefault(user.repo, []).append(name)

    def _name_at(self, place: _Place) -> str | None:
        repo = self.session.repos[place.repo]
        configured = (
            name for name, one in self.config.services.items() if one.folder == place.folder and one.repo_among([repo])
        )
        proposed = (name for name, one in self.services.items() if (one.repo, one.folder) == place)
        return next(configured, None) or next(proposed, None)

    def _new_name(self, wanted: str, repo: str) -> str:
        """Config is for all sessions, so a name may be another repo's already."""
        folder, taken = self.session.repos[repo].folder, self.services.keys() | self.config.services.keys()
        names = (wanted, f"{folder}-{wanted}", *(f"{folder}-{wanted}-{number}" for number in range(2, len(taken) + 2)))
        return next(name for one in names if (name := re.sub(r"^\W|[^\w.-]", "_", one)[-60:]) not in taken)

    def _place_of(self, service: ComposeService) -> _Place | None:
        for repo, checkout in self.checkouts.items():
            if service.context and service.context.is_relative_to(checkout.resolve()):
                return _Place(repo, str(service.context.relative_to(checkout.resolve())))
        image = re.split("[:@]", (service.image or "").rpartition("/")[2])[0]
        return next((_Place(repo, ".") for repo, path in self.checkouts.items() if path.name == image), None)

    def _from_scripts(self, place: _Place, *, surely: bool = False) -> Choice | None:
        checkout, settings = self.checkouts[place.repo], self.config.for_repo(self.session.repos[place.repo])
        with suppress(PolyError):
            around = [one for one in find_projects(checkout, settings) if Path(place.folder).is_relative_to(one.path)]
            starts = (
                one.ecosystem.start(checkout / place.folder, surely=surely) for one in around[::-1] if one.ecosystem
            )
            return next(filter(None, starts), None)
        return None


def _from_procfile(folder: Path) -> Choice | None:
    """Its `release` command prepares the database."""
    commands = dict(re.findall(r"(?m)^(web|release):[ \t]*(\S.*?)\s*$", read_text(folder / "Procfile")))
    both = " && ".join(commands[kind] for kind in ("release", "web") if kind in commands)
    return Choice(on_loopback(both), "Procfile") if "web" in commands else None


def _from_compose(service: ComposeService | None) -> Choice | None:
    if not (service and service.command):
        return None
    command = re.sub(rf"\b{service.port}\b", "$PORT", service.command) if service.port else service.command
    return Choice(on_loopback(command), service.file.name)


def _word(value: str, service: ComposeService) -> str:
    """For a shell. What its container keeps in a volume goes into the service's own folder."""
    volumes = "|".join(map(re.escape, service.volumes))
    pieces = re.split(rf"(?:^|(?<=[:/=]))(?:{volumes})(?=/|$)", value, maxsplit=1) if volumes else [value]
    return '"$POLY_STATE"'.join(piece and quote(piece) for piece in pieces)


def _inline(table: dict[str, Any]) -> dict[str, Any]:
    variables = tomlkit.inline_table()
    variables.update(table.get("env", {}))
    return {key: variables if key == "env" else _literal(value) for key, value in table.items()}


def _literal(value: object) -> object:
    """A shell command reads better with its own quotes as they are."""
    if not (isinstance(value, str) and '"' in value and value.isprintable() and "''" not in value):
        return value
    return tomlkit.string(value, literal=True, multiline="'" in value)
