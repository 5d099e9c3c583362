"""Installing released packages around the links, as near as can be to a date and to another experiment's versions."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from packaging.utils import canonicalize_name

from polyharness.ecosystems.base import ProjectSite
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.python.requirements import name_in
from polyharness.ecosystems.python.venv import Venv
from polyharness.runner.running import CommandError

_ANY_DAY = "2999-01-01"
_TIME_TO_PUBLISH = timedelta(days=1)


@dataclass(frozen=True)
class Resolver:
    site: ProjectSite
    venv: Venv
    locked: Mapping[str, str]
    """Versions that must hold."""
    twins: Mapping[str, str]
    """Versions that hold if they can."""
    ceilings: Mapping[str, str]
    """Of the links. A release that needs a later one than is linked gives way to one that does not."""

    @classmethod
    def of(cls, site: ProjectSite, venv: Venv, locked: Mapping[str, str], asked: Collection[str]) -> "Resolver":
        """`asked` is what the project and its links require. Where the twin asked otherwise, it is no guide."""
        (site.scratch / "asked").write_text("\n".join(asked))
        twins = Venv(site.twin.folder / ".venv").released() if site.twin else {}
        for line in set(asked) ^ set(read_text(site.twin.scratch / "asked").splitlines()) if site.twin else ():
            twins.pop(name_in(line), None)
        installed, linked = venv.installed(), (canonicalize_name(package.name) for package in site.packages)
        ceilings = {name: installed[name].version.partition("+")[0] for name in linked if name in installed}
        return cls(site, venv, locked, twins, {str(name): version for name, version in ceilings.items()})

    def add_file(self, lines: Sequence[str]) -> None:
        (self.site.scratch / "requirements.txt").write_text("\n".join(lines) + "\n")
        self._add(["--requirement", self.site.scratch / "requirements.txt"], ())

    def add(self, requirements: Sequence[str]) -> None:
        self._add(requirements, requirements)

    def _add(self, arguments: Sequence[str | Path], parts: Sequence[str]) -> None:
        """Whatever is later than the date is taken as of its upstream's commit, or else as it is today."""
        if not (date := self._as_of(self.site.approach.as_of)):
            return self._within_limits(arguments, [])
        with suppress(CommandError):
            return self._within_limits(arguments, date)
        late = [name_in(part) for part in parts if not self._has_installed([part], date)]
        self.site.tell(f"Later versions were installed for {', '.join(late) or 'its requirements files'}.")
        with suppress(CommandError):
            if dates := [package.date() for package in self.site.packages if package.date]:
                return self._within_limits(arguments, self._as_of(max(dates) + _TIME_TO_PUBLISH))
        return self._within_limits(arguments, [])

    def _has_installed(self, arguments: Sequence[str], date: list[str]) -> bool:
        with suppress(CommandError):
            self._install(arguments, date, ceilings=True)
            return True
        return False

    def _within_limits(self, arguments: Sequence[str | Path], date: list[str]) -> None:
        if self.twins:
            with suppress(CommandError):
                return self._install(arguments, date, twins=True, ceilings=True)
        if self.ceilings:
            with suppress(CommandError):
                return self._install(arguments, date, ceilings=True)
        return self._install(arguments, date)

    def _install(
        self, arguments: Sequence[str | Path], date: list[str], *, twins: bool = False, ceilings: bool = False
    ) -> None:
        limits = [f"{name}=={version}" for name, version in {**(self.twins if twins else {}), **self.locked}.items()]
        limits += [f"{name}<={version}" for name, version in self.ceilings.items() if ceilings]
        (file := self.site.scratch / "limits.txt").write_text("\n".join(limits))
        # uv cuts a path at its first space, but not a URL.
        options = [*date, *(["--constraint", file.as_uri()] if limits else ())]
        options += [f"--refresh-package={name}" for name in self._fresh if self.site.runner.has("uv")]
        try:
            self.venv.install(self.site.runner, *options, *arguments)
        except CommandError as error:
            # A package that was uploaded anew, as atomicwrites was, has no release from before that day.
            absent = re.search(r"there\s+are\s+no\s+versions\s+of\s+([\w.-]+)", error.said) if date else None
            if not absent or (exemption := f"--exclude-newer-package={absent[1]}={_ANY_DAY}") in date:
                raise
            self._install(arguments, [*date, exemption], twins=twins, ceilings=ceilings)

    @property
    def _fresh(self) -> list[str]:
        """Those that may be of this ecosystem."""
        return [name for name in self.site.approach.fresh if name_in(name) == name]

    def _as_of(self, day: datetime | None) -> list[str]:
        if day is None or not self.site.runner.has("uv"):
            return []
        exempt = (f"--exclude-newer-package={name}={_ANY_DAY}" for name in self._fresh)
        return [f"--exclude-newer={day.isoformat()}", *exempt]
