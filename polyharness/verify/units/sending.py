"""From the change on this machine to a unit for each repo."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from polyharness.base.errors import PolyError
from polyharness.redaction import Redactor
from polyharness.verify.change import Change, RepoUnderTest
from polyharness.verify.request import Request
from polyharness.verify.units.model import Parcel, SentRepo, SentSettings, Unit
from polyharness.verify.units.parcels import wrap
from polyharness.verify.units.settings import service_to_send, settings_to_send


@dataclass
class UnitMaker:
    """It scans and packs an upstream once, however many units need it."""

    request: Request
    redactor: Redactor
    _parcels: dict[str, tuple[str, Parcel, dict[str, bytes]] | PolyError] = field(default_factory=dict)
    _scanned: dict[str, Any] = field(default_factory=dict)

    def unit(self, change: Change, repo: str) -> Unit:
        """Raises WithheldError if a tree that it needs may not leave the machine."""
        request, names = self.request, change.involved(repo)
        installed = {repo, *change.neighbours(repo)}
        repos: list[SentRepo] = []
        packs: dict[str, bytes] = {}
        for subject in (change.subjects[name] for name in names):
            head, parcel, own_packs = self._parcel(subject, is_shared=subject.name != repo)
            packs |= own_packs
            repos.append(
                SentRepo(
                    name=subject.name,
                    folder=subject.folder,
                    parcel=parcel,
                    base=subject.base_sha,
                    head=head,
                    trees=(subject.base_tree, subject.head_tree),
                    linkable=subject.linkable,
                    lands=subject.lands,
                    beside=[other for other in change.beside[subject.name] if other in names],
                    settings=self._settings(change, subject.name, repo, is_installed=subject.name in installed),
                )
            )
        services = {
            name: self._once(repr(service), lambda service=service: service_to_send(service, self.redactor))
            for name, service in change.services(repo).items()
        }
        return Unit(
            work=request.folder.name,
            repo=repo,
            repos=repos,
            facts=change.facts.part(names, change.installed.get(repo, ())),
            services=services,
            breaking=[name for name in names if name in change.declared_breaking],
            accepted=sorted(request.accepted.get(repo, ())),
            arguments=list(request.arguments),
            accept_known=request.accept_known,
            tidy=request.tidy,
            afresh=None if request.cache else self._run,
            packs=packs,
        )

    @cached_property
    def _run(self) -> str:
        return secrets.token_hex(8)

    def _settings(self, change: Change, name: str, repo: str, *, is_installed: bool) -> SentSettings:
        settings = change.settings(name)
        if name != repo:  # Its tests do not run, so only the services that are started anyway count.
            needs = [need for need in settings.needs if need in change.services(repo)]
            settings = settings.model_copy(update={"needs": needs})
        sent: SentSettings = self._once(
            repr((settings, is_installed)), lambda: settings_to_send(settings, self.redactor, is_installed=is_installed)
        )
        return sent

    def _once(self, key: str, scan: Callable[..., Any]) -> Any:
        if key not in self._scanned:
            self._scanned[key] = scan()
        return self._scanned[key]

    def _parcel(self, subject: RepoUnderTest, *, is_shared: bool) -> tuple[str, Parcel, dict[str, bytes]]:
        if not (found := self._parcels.get(subject.name)):
            try:
                head = subject.commit_with(subject.head_tree, subject.date("head") if subject.changed else None)
                packs: dict[str, bytes] = {}
                commits = [head, subject.base_sha]
                found = head, wrap(subject.name, subject.checkout, subject.url, commits, self.redactor, packs), packs
            except PolyError as error:
                found = error
            if is_shared:  # The packs of all consumers would not fit in memory.
                self._parcels[subject.name] = found
        if isinstance(found, PolyError):
            raise found
        return found
