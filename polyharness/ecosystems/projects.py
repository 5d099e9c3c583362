"""Which projects a checkout holds, and the settings of each."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache
from pathlib import Path, PurePosixPath

from polyharness.config.repos import ProjectSettings, RepoSettings
from polyharness.ecosystems.base import Ecosystem
from polyharness.ecosystems.borrowing import pattern_for, private_folder
from polyharness.ecosystems.browser_suites import is_browser_suite
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.git import Git, GitError, sized_entries
from polyharness_graph.layout import is_project, is_vendored

ROOT = PurePosixPath()


@dataclass(frozen=True)
class Project:
    """What is installed as one: a single package, or a whole workspace of them."""

    path: PurePosixPath
    ecosystem: Ecosystem | None
    """None for a folder that only config's commands can handle."""
    is_browser_suite: bool = False
    """Then it has no ecosystem, and is neither installed nor run."""

    @property
    def ignored(self) -> list[str]:
        """Ignore patterns for what installing and testing it leave."""
        patterns = (*self.ecosystem.environment, *self.ecosystem.leftovers) if self.ecosystem else ()
        folder = "" if self.path == ROOT else pattern_for(str(self.path))
        return [folder + pattern if pattern.startswith("/") else pattern for pattern in patterns]

    def build(self, checkout: Path) -> tuple[Ecosystem | None, Path]:
        """Equal for projects that are built together."""
        folder = checkout / self.path
        return self.ecosystem, self.ecosystem.built_in(folder, checkout) if self.ecosystem else folder

    def scratch(self, checkout: Path) -> Path:
        kind = self.ecosystem.name if self.ecosystem else "config"
        return private_folder(checkout) / f"{kind}-{hashlib.sha256(os.fsencode(self.path)).hexdigest()[:8]}"


def find_projects(checkout: Path, settings: RepoSettings, manifests: Sequence[str] | None = None) -> list[Project]:
    """Outer ones first. `manifests` are the checkout's, if they are known."""
    if manifests is None:
        globs = [f":(glob)**/{name}" for ecosystem in ECOSYSTEMS.values() for name in ecosystem.manifests]
        manifests = Git(checkout).fields("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *globs)
    files = [PurePosixPath(name) for name in manifests if (checkout / name).is_file()]
    configured = {PurePosixPath(folder) for folder in settings.projects if (checkout / folder).is_dir()}
    projects = []
    for ecosystem in ECOSYSTEMS.values():
        folders = {file.parent for file in files if any(map(file.match, ecosystem.manifests))}
        wanted = {one for one in folders if one in configured or is_project(str(one))}
        wanted = {one for one in wanted if ecosystem.is_project(checkout / one)}
        suites = {
            file.parent
            for file in files
            if any(map(file.match, ecosystem.manifests)) and file.parent not in configured
            if not is_vendored(str(file)) and is_browser_suite(checkout, file, settings)
        }
        projects += [
            Project(folder, None, is_browser_suite=True) if folder in suites else Project(folder, ecosystem)
            for folder in _outermost(checkout, wanted | suites, ecosystem)
        ]
    claimed = {project.path for project in projects}
    projects += [Project(folder, None) for folder in (configured | {ROOT}) - claimed]
    return sorted(projects, key=lambda project: project.path.parts)


def settings_at(settings: RepoSettings, path: PurePosixPath) -> ProjectSettings:
    """A project's own settings. The repo's commands belong to its root; the rest hold for all its projects."""
    names = set(ProjectSettings.model_fields) - (
        set() if path == ROOT else {"setup", "build", "types", "test", "junit"}
    )
    own = settings.projects.get(str(path), ProjectSettings()).model_dump(exclude_unset=True)
    merged = settings.model_dump(include=names, exclude_none=True) | own
    return ProjectSettings.model_validate(merged | {"env": settings.env | own.get("env", {})})


def variables_at(
    checkout: Path, settings: RepoSettings, projects: Sequence[Project], path: PurePosixPath
) -> dict[str, str]:
    """For each ecosystem, those of the nearest project around `path`, or else of the only build below it."""
    variables: dict[str, str] = {}
    first: list[Path] = []
    for ecosystem in ECOSYSTEMS.values():
        own = [project for project in projects if project.ecosystem is ecosystem]
        around = [project for project in own if path.is_relative_to(project.path)]
        below = [project for project in own if project.path.is_relative_to(path)]
        if around or len({project.build(checkout) for project in below}) == 1:
            project = (around or below)[-1]
            variables |= ecosystem.variables(checkout / project.path, project.scratch(checkout))
            first += ecosystem.path(checkout / project.path, project.scratch(checkout))
    if first:
        variables["PATH"] = os.pathsep.join([*map(str, first), os.environ.get("PATH", os.defpath)])
    return variables | settings_at(settings, path).env


def manifests_digest(checkout: Path, tree: str, linked: Collection[tuple[str | None, str]] = ()) -> str:
    """Equal for two trees that need the same things installed, with the `linked` (ecosystem, package) pairs."""
    git, inputs = Git(checkout).about(tree), []
    trimming = {name: ecosystem for ecosystem in ECOSYSTEMS.values() for name in ecosystem.trimmed}
    for entry, path in _entries(git, tree):
        if (ecosystem := trimming.get(path)) and entry.startswith("100"):
            names = [name for kind, name in linked if kind == ecosystem.name]
            text = ecosystem.essentials(git.read("cat-file", "blob", entry.split()[2]), names)
            inputs.append(f"{hashlib.sha256(text).hexdigest()}\t{path}")
        elif is_manifest(path):
            inputs.append(f"{entry}\t{path}")
    return hashlib.sha256(os.fsencode("\0".join(inputs))).hexdigest()


def manifests_in(checkout: Path, tree: str) -> list[str]:
    return [path for _, path in _entries(Git(checkout), tree) if is_manifest(path)]


def _entries(git: Git, tree: str) -> Iterator[tuple[str, str]]:
    try:
        rows = sized_entries(git, tree)  # The job has asked that already, for the graph.
    except GitError:
        rows = git.about(tree).fields("ls-tree", "-r", "-z", tree)
    for details, _, path in (row.partition("\t") for row in rows):
        yield " ".join(details.split()[:3]), path


def is_manifest(path: str) -> bool:
    """Whether the file has a say in what gets installed."""
    return _manifest_pattern().match("/" + "/".join(path.split("/")[-2:])) is not None


@cache
def _manifest_pattern() -> re.Pattern[str]:
    globs = (
        glob
        for ecosystem in ECOSYSTEMS.values()
        for glob in (*ecosystem.manifests, *ecosystem.inputs, *ecosystem.lockfiles)
    )
    return re.compile("|".join(translate(f"*/{glob}") for glob in globs))


def _outermost(checkout: Path, folders: Iterable[PurePosixPath], ecosystem: Ecosystem) -> list[PurePosixPath]:
    """Leaves out the members of workspaces."""
    kept: dict[PurePosixPath, bool] = {}
    for folder in sorted(folders, key=lambda folder: folder.parts):
        if not any(kept.get(parent) for parent in folder.parents):
            kept[folder] = ecosystem.has_members(checkout / folder)
    return list(kept)
