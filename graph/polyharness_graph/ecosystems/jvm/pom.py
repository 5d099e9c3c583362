"""One pom.xml as it is written."""

import re
from dataclasses import dataclass, replace

from polyharness_graph.formats.text import Lines, UnreadableError
from polyharness_graph.formats.xml import Element, load_xml

PLUGIN = "plugin"


@dataclass(frozen=True, slots=True)
class Coordinates:
    name: str
    version: str | None
    line: int
    scope: str | None = None
    optional: str | None = None
    variant: str = "jar:"
    """Type and classifier. Each variant of an artifact is managed apart, and so is its use as a `PLUGIN`."""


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
        _properties(active),
        _listed(active, "dependencies", "dependency"),
        _listed(active, "dependencyManagement", "dependencies", "dependency")
        + _listed([project], "build", "pluginManagement", "plugins", "plugin"),
        _listed([project], "build", "plugins", "plugin"),
        [
            entry
            for profile in profiles
            if not _is_active(profile)
            for entry in _in_profile(profile, _listed([profile], "dependencies", "dependency"))
        ],
    )


@dataclass(frozen=True, slots=True)
class Sidelines:
    """What else in a POM names a version, though the graph makes no row of it."""

    entries: list[Coordinates]
    """Extensions, what plug-ins depend on, and all that a profile manages or builds with."""
    properties: list[dict[str, str]]
    """Of each profile."""


def parse_sidelines(text: str) -> Sidelines:
    project = load_xml(text)
    profiles = project.all("profiles", "profile")
    entries = _below([*project.all("build"), *project.all("reporting")])
    for profile in profiles:
        parts = [part for tag in ("build", "reporting", "dependencyManagement") for part in profile.all(tag)]
        entries += _in_profile(profile, _below(parts))
    return Sidelines(entries, [_properties([profile]) for profile in profiles])


def parse_maven_config(text: str) -> dict[str, str]:
    """The properties that `.mvn/maven.config` passes to every build."""
    lines = Lines(text)
    found = re.finditer(r"""^\s*#.*|(?<!\S)(?:-D ?|--define[\s=])([\w.-]+)=["']?([^\s"']+)""", text, re.MULTILINE)
    return {one[1]: lines.group(one, 2) for one in found if one[1]}


def _below(holders: list[Element]) -> list[Coordinates]:
    """At any depth, as in a plug-in's own configuration."""
    elements = list(holders)
    for element in elements:
        elements += element.children
    return [_coordinates(one) for one in elements if one.value("artifactId") and one.value("version")]


def _in_profile(profile: Element, entries: list[Coordinates]) -> list[Coordinates]:
    """With the profile's own properties, which hold whenever its entries do."""
    own = {f"${{{name}}}": value for name, value in _properties([profile]).items()}
    return [replace(entry, version=own.get(entry.version or "", entry.version)) for entry in entries]


def _properties(parts: list[Element]) -> dict[str, str]:
    return {
        item.tag: item.located() or ""
        for part in parts
        for holder in part.all("properties")
        for item in holder.children
    }


def _is_active(profile: Element) -> bool:
    return profile.value("activation", "activeByDefault") == "true"


def _listed(holders: list[Element], *tags: str) -> list[Coordinates]:
    return [_coordinates(one) for holder in holders for one in holder.all(*tags) if one.value("artifactId")]


def _coordinates(element: Element) -> Coordinates:
    is_plugin = element.tag == "plugin"
    group = element.value("groupId") or ("org.apache.maven.plugins" if is_plugin else "")
    return Coordinates(
        f"{group}:{element.value('artifactId')}",
        element.located("version"),
        element.all("artifactId")[0].line,
        element.value("scope"),
        element.value("optional"),
        PLUGIN if is_plugin else f"{element.value('type') or 'jar'}:{element.value('classifier') or ''}",
    )
