"""A whole checkout: each of its projects installed, linked and tested, by its ecosystem or by config's commands."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from polyharness.base.errors import PolyError
from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.base import (
    INCOMPLETE,
    Approach,
    Choice,
    Installed,
    ProjectSite,
    Proof,
    Remark,
    UpstreamPackage,
)
from polyharness.ecosystems.borrowing import Borrower, alone_in, ignore, ledger_for
from polyharness.ecosystems.outputs import ignoring_new_files, leaving_no_change
from polyharness.ecosystems.projects import ROOT, Project, find_projects, settings_at, variables_at
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.linking.preparing import copy_files, keeping_patches
from polyharness.runner.running import DEFAULT_SECONDS, MissingProgramError, Runner
from polyharness.runner.sandbox.confinement import Confinement
from polyharness.runner.sandbox.link_guard import guard_links
from polyharness.variables.access import Access
from polyharness.workspace.keeping.made import tools_running


@dataclass(frozen=True)
class Link:
    needed_in: PurePosixPath
    """The folder of the consumer's manifest that leads to the package."""
    package: UpstreamPackage


@dataclass(frozen=True)
class Installation:
    repo: str
    checkout: Path
    settings: RepoSettings
    log: Path
    links: Sequence[Link] = ()
    throwaway: bool = False
    manifests: Sequence[str] | None = None
    """Known beforehand for a checkout that holds just one tree."""
    tools: Path | None = None
    approach: Approach = field(default_factory=Approach)
    twin: Path | None = None
    """Another checkout of the repo, installed with the same links, to start from."""
    temporary: Path | None = None
    """Its commands' temporary folder."""
    addresses: Mapping[str, str] = field(default_factory=dict)
    """The variables of the services that it needs."""
    shared: Sequence[Path] = ()
    """Those services' folders, in which they may have a socket."""
    beside: Sequence[Path] = ()
    """The session's other checkouts, which a manifest may name as `../name`."""
    around_tests: Callable[[], AbstractContextManager[None]] = nullcontext

    @cached_property
    def projects(self) -> list[Project]:
        return find_projects(self.checkout, self.settings, self.manifests)

    @property
    def own_setups(self) -> dict[PurePosixPath, str]:
        """Config's set-up commands, by folder."""
        paths = (project.path for project in self.projects)
        return {path: command for path in paths if (command := settings_at(self.settings, path).setup)}

    def install(self) -> None:
        if self.throwaway:
            self._install_all()
            return
        with keeping_patches(self.checkout), self._leaving_no_change():
            self._install_all()

    def refresh(self) -> None:
        """Catch up with changed sources. The manifests and the links are as they were at `install`."""
        with nullcontext() if self.throwaway else tools_running(self.checkout):
            self._for_each_project(self._refresh)
        if self.throwaway:  # What config's command builds may hold code of this repo or of an upstream.
            self._run_own_setups()
        if any(settings_at(self.settings, project.path).link for project in self.projects):
            with nullcontext() if self.throwaway else self._leaving_no_change():
                self._for_each_project(self._run_own_link)

    def prove(self, projects: Sequence[Project] | None = None, *, tested: bool = False) -> list[Proof]:
        proofs = []
        for project in self.projects if projects is None else projects:
            with self._mended_by("link_proof", project.path):
                proofs += self._prove(project, tested=tested)
        return proofs

    def installed(self) -> list[Installed]:
        return [
            Installed(str(one.path), one.ecosystem.name, sorted(one.ecosystem.installed(self.site(one))))
            for one in self.projects
            if one.ecosystem
        ]

    def versions(self) -> dict[str, str]:
        found = ((one, one.ecosystem.versions(self.site(one))) for one in self.projects if one.ecosystem)
        return {f"{one.path}:{name}": version for one, versions in found for name, version in versions.items()}

    def choices(self) -> list[tuple[PurePosixPath, Choice]]:
        found = [
            (path, Choice(f"install with `{command}`", "config.toml")) for path, command in self.own_setups.items()
        ]
        for project in self.projects:
            found += (
                [(project.path, one) for one in project.ecosystem.choices(self.site(project))]
                if project.ecosystem
                else []
            )
        return found

    def told(self, kind: Remark) -> list[str]:
        return [text for project in self.projects for text in self.site(project).told(kind)]

    def link_marks(self) -> dict[str, list[str]]:
        """By upstream."""
        marks: dict[str, list[str]] = {}
        for project in self.projects:
            for package in (site := self._ecosystem_site(project)).packages if project.ecosystem else ():
                found = project.ecosystem.link_marks(site, package) if project.ecosystem else []
                marks.setdefault(package.repo, []).extend(os.path.relpath(path, self.checkout) for path in found)
        return marks

    def without_places(self, text: str) -> str:
        """So that what two experiments print can be compared."""
        text = text.replace(f"{self.checkout}/", "").replace(str(self.checkout.parent), "..")
        return text.replace(str(self.temporary), "$TMPDIR") if self.temporary else text

    def site(self, project: Project) -> ProjectSite:
        scratch = project.scratch(self.checkout)
        scratch.mkdir(parents=True, exist_ok=True)
        build = project.build(self.checkout)
        packages = {link.package: None for link in self.links if self._project_of(link).build(self.checkout) == build}
        site = ProjectSite(
            folder=self.checkout / project.path,
            packages=list(packages),
            runner=self.runner(project.path),
            scratch=scratch,
            files=Borrower(self.checkout, ledger_for(scratch)),
            throwaway=self.throwaway,
            own_setup=any(project.path.is_relative_to(path) for path in self.own_setups),
            tools=self.tools,
            approach=self.approach,
        )
        if self.twin is None or not project.scratch(self.twin).is_dir():
            return site
        return replace(site, twin=replace(site, folder=self.twin / project.path, scratch=project.scratch(self.twin)))

    def runner(self, path: PurePosixPath) -> Runner:
        seconds = max(settings_at(self.settings, path).timeout or 0, DEFAULT_SECONDS)
        temporary = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(self.temporary)) if self.temporary else {}
        variables = temporary | variables_at(self.checkout, self.settings, self.projects, path) | dict(self.addresses)
        access = Access.of(self.repo, self.settings)
        return Runner(self.checkout / path, self.log, variables, seconds, access, confinement=self._confinement)

    def config_line(self, key: str, path: PurePosixPath = ROOT, value: str = '"COMMAND"') -> str:
        """How to say in config.toml what poly could not work out."""
        project = "" if path == ROOT else f".projects.{json.dumps(str(path))}"
        return f"`{key} = {value}` under `[repos.{json.dumps(self.repo)}{project}]` in config.toml"

    def explain(self, unproven: Proof) -> PolyError:
        if unproven.evidence.startswith(INCOMPLETE):
            hint = f"Fix the build of {unproven.repo}, or the list of the files that it ships."
        elif any(link.package.name == unproven.package and link.package.ecosystem in ECOSYSTEMS for link in self.links):
            hint = f"The tests must run in the environment that poly linked: set {self.config_line('test')}."
        else:
            hint = f'Set `link_proof = "COMMAND"` and {self.config_line("link")}.'
        return PolyError(f"The link to {unproven.package} could not be confirmed: {unproven.evidence}.", hint=hint)

    @cached_property
    def _confinement(self) -> Confinement:
        packages = [link.package for link in self.links]
        upstreams = tuple(dict.fromkeys(package.checkout for package in packages))
        readable = (*self.beside, *filter(None, (self.twin, self.tools, *(package.cache for package in packages))))
        writable = (*self.shared, *filter(None, [self.temporary]))
        builds = tuple(package.settings.build for package in packages if package.settings.build)
        guard_links(made := Confinement(self.repo, self.settings, self.checkout, upstreams, readable, writable, builds))
        return made

    def _install_all(self) -> None:
        """Links come first, since a set-up command may ask for a version that only a link provides."""
        ignore(self.checkout, [pattern for project in self.projects for pattern in project.ignored])
        self._for_each_project(self._install)
        self._run_own_setups()
        self._for_each_project(self._run_own_link)

    def _leaving_no_change(self) -> AbstractContextManager[None]:
        """In the upstreams too, since linking one can build it."""
        return leaving_no_change([self.checkout, *(link.package.checkout for link in self.links)], self._install_again)

    def _install_again(self, copies: Mapping[Path, Path]) -> None:
        links = [replace(link, package=link.package.within(copies[link.package.checkout])) for link in self.links]
        copy_files(copy := copies[self.checkout], self.settings.copy_files)
        replace(self, checkout=copy, links=links, log=copy / ".git/log")._install_all()

    def _run_own_setups(self) -> None:
        if not self.own_setups:
            return
        for path, command in self.own_setups.items():
            with self._mended_by("setup", path), self._holding_links(path), self._tidied():
                self.runner(path).for_install().run(command)
        self._for_each_project(self._mend_links)

    @contextmanager
    def _holding_links(self, path: PurePosixPath) -> Iterator[None]:
        with alone_in(self.checkout), ExitStack() as held:
            for project in (project for project in self.projects if project.path.is_relative_to(path)):
                if project.ecosystem and (site := self._ecosystem_site(project)).packages:
                    held.enter_context(project.ecosystem.holding_links(site))
            yield

    def _project_of(self, link: Link) -> Project:
        """The innermost project of the link's ecosystem around it; failing that, the innermost of any kind."""
        around = [project for project in self.projects if link.needed_in.is_relative_to(project.path)]
        return ([project for project in around if _can_link(project, link.package)] or around)[-1]

    def _ecosystem_site(self, project: Project) -> ProjectSite:
        """For installing, and without the packages that are left to config's `link` command."""
        site = self.site(project)
        has_own_link = settings_at(self.settings, project.path).link is not None
        packages = [one for one in site.packages if _can_link(project, one) and not has_own_link]
        return replace(site, packages=packages, runner=site.runner.for_install())

    def _install(self, project: Project) -> None:
        if project.ecosystem:
            site = self._ecosystem_site(project)
            site.files.give_back()
            site.forget_remarks()
            # Using a package from its folder leaves files there, and that repo may never be set up itself.
            for checkout in {package.checkout for package in site.packages}:
                ignore(checkout, project.ecosystem.leftovers)
            project.ecosystem.install(site)
            if not self.throwaway:
                site.files.settle()

    def _refresh(self, project: Project) -> None:
        if project.ecosystem:
            project.ecosystem.refresh(self._ecosystem_site(project))

    def _mend_links(self, project: Project) -> None:
        site = self._ecosystem_site(project)
        proofs = project.ecosystem.prove(site, tested=False) if project.ecosystem and site.packages else []
        if not all(proof.proven for proof in proofs):
            self._install(project)

    def _run_own_link(self, project: Project) -> None:
        if command := settings_at(self.settings, project.path).link:
            site = self.site(project)
            with self._mended_by("link", project.path), self._tidied():
                for package in site.packages:
                    site.runner.for_install().with_variables(_describing(package)).run(command)

    def _prove(self, project: Project, *, tested: bool) -> list[Proof]:
        site = self.site(project)
        if command := settings_at(self.settings, project.path).link_proof:
            statuses = {one: site.runner.with_variables(_describing(one)).status(command) for one in site.packages}
            return [Proof.of(one, not status, f"`{command}` exited with {status}") for one, status in statuses.items()]
        known = [package for package in site.packages if _can_link(project, package)]
        proofs = (
            project.ecosystem.prove(replace(site, packages=known), tested=tested) if project.ecosystem and known else []
        )
        unknown = [package for package in site.packages if package not in known]
        return proofs + [
            Proof.of(one, False, "poly has no built-in way to link this package and check the link") for one in unknown
        ]

    def _for_each_project(self, work: Callable[[Project], None]) -> None:
        for project in self.projects:
            with self._mended_by("setup", project.path):
                work(project)

    def _tidied(self) -> AbstractContextManager[None]:
        return ignoring_new_files(self.checkout) if self.throwaway else nullcontext()

    @contextmanager
    def _mended_by(self, key: str, path: PurePosixPath) -> Iterator[None]:
        try:
            yield
        except PolyError as error:
            first = "Install it" if isinstance(error, MissingProgramError) else "Fix what the log shows"
            is_set = getattr(settings_at(self.settings, path), key) is not None
            error.hint = error.hint or f"{first}, or {'change' if is_set else 'set'} {self.config_line(key, path)}."
            raise


def _can_link(project: Project, package: UpstreamPackage) -> bool:
    return project.ecosystem is not None and project.ecosystem.name == package.ecosystem


def _describing(package: UpstreamPackage) -> dict[str, str]:
    return {"POLY_UPSTREAM": str(package.folder), "POLY_PACKAGE": package.name, "POLY_UPSTREAM_REPO": package.repo}
