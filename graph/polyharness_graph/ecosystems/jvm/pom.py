"""One pom.xml as it is written."""

from dataclasses import dataclass

from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.formats.xml import Element, load_xml


@dataclass(frozen=True, slots=True)
class Coordinates:
    name: str
    version: str | None
    line: int
    scope: str | None = None
    optional: str | None = None
    variant: str = "jar:"
    """Type and classifier. Each variant of an artifact is managed apart."""


@dataclass(frozen=True, slots=True)
class Pom:
    own: Coordinates
    parent: Coordinates | None
    parent_path: str
    properties: dict[str, str]
    dependencies: list[Coordinates]
    managed: list[Coordinates]
    plugins: list[Coordinates]
    in_profiles: list[Coordinates]
    """The dependencies of profiles that are off by default."""


def parse_pom(text: str) -> Pom:
    project = load_xml(text)
    artifact = project.value("artifactId")
    if project.tag != "project" or not artifact:
        raise UnreadableError("has no project with an artifactId", project.line)
    parent = next(iter(_listed([project], "parent")), None)
    group = project.value("groupId") or project.value("parent", "groupId") or ""
    version = project.value("version") or (parent.version if parent else None)
    profiles = project.all("profiles", "profile")
    active = [project, *filter(_is_active, profiles)]
    return Pom(
        Coordinates(f"{group}:{artifact}", version, project.all("artifactId")[0].line),
        parent,
        project.value("parent", "relativePath") or "..",
        {
            item.tag: item.text.strip()
            for part in active
            for holder in part.all("properties")
            for item in holder.children
        },
        _listed(active, "dependencies", "dependency"),
        _listed(active, "dependencyManagement", "dependencies", "dependency"),
        [plugin for plugin in _listed([project], "build", "plugins", "plugin") if plugin.version],
        _listed([profile for profile in profiles if not _is_active(profile)], "dependencies", "dependency"),
    )


def _is_active(profile: Element) -> bool:
    return profile.value("activation", "activeByDefault") == "true"


def _listed(holders: list[Element], *tags: str) -> list[Coordinates]:
    default_group = "org.apache.maven.plugins" if tags[-1] == "plugin" else ""
    return [
        Coordinates(
            f"{element.value('groupId') or default_group}:{element.value('artifactId')}",
            element.value("version"),
            element.all("artifactId")[0].line,
            element.value("scope"),
            element.value("optional"),
            f"{element.value('type') or 'jar'}:{element.value('classifier') or ''}",
        )
        for holder in holders
        for element in holder.all(*tags)
        if element.value("artifactId")
    ]
