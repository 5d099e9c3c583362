"""A project as MSBuild would evaluate it: with its imports, properties first and items after them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from polyharness_graph.claims import Place
from polyharness_graph.ecosystems.dotnet.conditions import holds
from polyharness_graph.ecosystems.dotnet.frameworks import can_use, framework_named
from polyharness_graph.files import Files
from polyharness_graph.formats.text import Located, UnreadableError, part_of
from polyharness_graph.formats.xml import Element, load_xml

_REFERENCE = re.compile(r"\$\(([\w-]+)\)")
_ASKS_OF_A_PROPERTY = re.compile(
    r"(?i)\$\((\w+)\.(StartsWith|EndsWith|Contains|Equals)\(\s*['`\"]?([^'`\"()]*)['`\"]?\s*\)\)"
)
_FILE_ABOVE = re.compile(r"(?i)\$\(\[MSBuild\]::Get(Path|DirectoryName)OfFileAbove\(((?:[^()]|\([^()]*\))*)\)\)")
# The build is told these, or works them out for each target. Any other property that no file sets is empty.
_OF_THE_BUILD = re.compile(
    r"(?i)target(framework|platform)\w*|configuration|platform|os|runtimeidentifier|msbuild\w*|netcore\w*"
)
_IS_COMPATIBLE = re.compile(
    r"(?i)\$\(\[MSBuild\]::IsTargetFrameworkCompatible\(\s*'?([\w.-]+)'?\s*,\s*'?([\w.-]+)'?\s*\)\)"
)
_ANSWERS = {True: "true", False: "false", None: "$("}
_LONGEST, _MOST_FRAMEWORKS = 2000, 20


@dataclass(frozen=True)
class Setting:
    text: str | None
    """None if it cannot be told."""
    place: Place | None = None
    """Where that whole text is written."""
    is_for_some_frameworks: bool = False

    def under(self, conditions: tuple[str, ...]) -> "Setting":
        is_limited = any("targetframework" in one.lower() for one in conditions)
        return replace(self, is_for_some_frameworks=True) if is_limited else self


@dataclass(frozen=True)
class Item:
    name: str
    path: str
    line: int
    metadata: dict[str, Setting]
    """By name in lower case."""
    conditions: tuple[str, ...]
    """Empty if every build has it."""

    def text(self, name: str) -> str:
        return (self.metadata[name].text or "") if name in self.metadata else ""


@dataclass(frozen=True)
class _Entry:
    path: str
    element: Element
    conditions: tuple[str, ...]


@dataclass
class Project:
    files: Files
    path: str
    root: Element
    properties: dict[str, Setting] = field(default_factory=dict)
    """By name in lower case."""
    _entries: list[_Entry] = field(default_factory=list)
    _imported: set[str] = field(default_factory=set)
    _frameworks_vary: bool = False
    """From one machine to another."""

    @classmethod
    def read(cls, files: Files, path: str, framework: str | None = None) -> "Project | None":
        if not (root := files.parse(path, parse_project)):
            return None
        project = cls(files, path, root, _imported={path})
        name, _, extension = posixpath.basename(path).rpartition(".")
        known = {"name": name, "extension": f".{extension}", "directory": _folder(path), "file": f"{name}.{extension}"}
        project.properties = {f"msbuildproject{key}": Setting(text) for key, text in known.items()}
        if framework and (known_framework := framework_named(framework)):
            project.properties["targetframework"] = Setting(framework)
            project.properties["targetframeworkidentifier"] = Setting(known_framework.family)
        for name in ("Directory.Build.props", "Directory.Packages.props"):
            project._import(next(files.above(path, name), None), ())
        project._visit(path, root, ())
        project._import(next(files.above(path, "Directory.Build.targets"), None), ())
        return project

    def for_each_framework(self) -> list["Project"]:
        """Each can have packages and versions of its own."""
        listed = self.property("TargetFrameworks") or self.property("TargetFramework") or ""
        names = list(dict.fromkeys(filter(None, map(str.strip, listed.split(";")))))
        if not 0 < len(names) <= _MOST_FRAMEWORKS or self._frameworks_vary:
            return [self]
        return [project for name in names if (project := self.read(self.files, self.path, name))]

    def property(self, name: str) -> str | None:
        return self.properties.get(name.lower(), Setting(None)).text or None

    def items(self, kind: str) -> list[Item]:
        found: list[Item] = []
        for entry in (entry for entry in self._entries if entry.element.tag.lower() == kind.lower()):
            if (is_certain := self._all_hold(entry.path, entry.conditions)) is not False:
                found = self._applied(entry, found, is_certain=bool(is_certain))
        return found

    def file_at(self, path: str, written: str) -> str | None:
        """Paths are made absolute as if the repo were the root."""
        written = written.replace("\\", "/").strip()
        return self.files.find(written.lstrip("/")) if written.startswith("/") else self.files.beside(path, written)

    def _applied(self, entry: _Entry, items: list[Item], *, is_certain: bool) -> list[Item]:
        element, path, conditions = entry.element, entry.path, () if is_certain else entry.conditions
        given = {key.lower(): text for key, text in element.attributes.items()}
        given |= {child.tag.lower(): element.located(child.tag) or "" for child in element.children}
        verb = next((verb for verb in ("include", "update", "remove") if verb in given), "include")
        if (text := self._expand(path, given.get(verb, ""))) is None and verb == "include":
            self.files.report(path, element.line, f"{given[verb]} is computed, and MSBuild is never run")
        names = [name.strip() for name in (text or "").split(";") if name.strip()]
        metadata = {
            key: self._setting(path, text).under(entry.conditions)
            for key, text in given.items()
            if key not in (verb, "condition")
        }
        if verb == "include":
            return items + [Item(name, path, element.line, metadata, conditions) for name in names]
        named = [item for item in items if item.name.lower() in map(str.lower, names)]
        updated = [
            replace(one, metadata=one.metadata | metadata, conditions=one.conditions + conditions) for one in named
        ]
        kept = [item for item in items if item not in named or not is_certain]
        return kept + (updated if verb == "update" else [])

    def _visit(self, path: str, parent: Element, conditions: tuple[str, ...]) -> None:
        for element in parent.children:
            inner = (*conditions, *filter(None, [element.attributes.get("Condition")]))
            if parent.tag == "ItemGroup":
                self._entries.append(_Entry(path, element, inner))
            elif element.tag == "ItemGroup":  # Its condition sees the properties as they are in the end.
                self._visit(path, element, inner)
            elif (is_certain := self._all_hold(path, inner)) is False:
                continue
            elif parent.tag == "PropertyGroup":
                self._set(path, element, inner, is_certain=bool(is_certain))
            elif element.tag == "Import":
                written = self._expand(path, element.attributes.get("Project", ""))
                self._import(self.file_at(path, written) if written else None, () if is_certain else inner)
            elif element.tag in ("PropertyGroup", "ImportGroup", "Choose", "When", "Otherwise"):
                self._visit(path, element, conditions if is_certain else inner)
                if element.tag == "When" and is_certain:
                    break

    def _set(self, path: str, element: Element, conditions: tuple[str, ...], *, is_certain: bool) -> None:
        """Of a value that only some builds have, and one that all have, the second is kept."""
        self._frameworks_vary |= not is_certain and element.tag.lower().startswith("targetframework")
        if is_certain or element.tag.lower() not in self.properties:
            text = part_of(Located.at(element.text, element.line, element.start), 0)
            self.properties[element.tag.lower()] = self._setting(path, text).under(conditions)

    def _import(self, path: str | None, conditions: tuple[str, ...]) -> None:
        if path and path not in self._imported and (root := self.files.parse(path, parse_project)):
            self._imported.add(path)
            self._visit(path, root, conditions)

    def _setting(self, path: str, text: str) -> Setting:
        if (only := _REFERENCE.fullmatch(text)) and only[1].lower() in self.properties:
            return self.properties[only[1].lower()]
        return Setting(self._expand(path, text), None if "$(" in text else Place.of(path, text))

    def _all_hold(self, path: str, conditions: tuple[str, ...]) -> bool | None:
        answers = [
            holds(one, lambda text: self._expand(path, text), lambda name: bool(self.file_at(path, name)))
            for one in conditions
        ]
        return False if False in answers else None if None in answers else True

    def _expand(self, path: str, text: str) -> str | None:
        def value(name: str) -> str:
            if name.lower() == "msbuildthisfiledirectory":
                return f"{_folder(path)}/"
            unset = Setting(None if _OF_THE_BUILD.fullmatch(name) else "")
            known = self.properties.get(name.lower(), unset).text
            return "$(" if known is None else known

        def answer(found: re.Match[str]) -> str:
            own, method, other = value(found[1]), found[2].lower(), found[3]
            tests = {"startswith": own.startswith(other), "endswith": own.endswith(other), "contains": other in own}
            return "$(" if own == "$(" else str(tests.get(method, own == other))

        text = _REFERENCE.sub(lambda found: value(found[1]), _ASKS_OF_A_PROPERTY.sub(answer, text[:_LONGEST]))
        text = _IS_COMPATIBLE.sub(lambda found: _ANSWERS[can_use(found[1], found[2])], text)
        text = _FILE_ABOVE.sub(lambda found: next(self._above(path, found), ""), text)
        return None if "$(" in text or "@(" in text or len(text) >= _LONGEST else text

    def _above(self, path: str, call: re.Match[str]) -> Iterator[str]:
        arguments = [part.strip(" '`\"").replace("\\", "/") for part in call[2].split(",")]
        wants_file = call[1].lower() == "path"
        name, start = (*arguments, _folder(path))[:2] if wants_file else (arguments[-1], arguments[0])
        start = posixpath.normpath(posixpath.join(_folder(path), start).lstrip("/") or ".")
        for found in self.files.above(posixpath.normpath(f"{start}/{name}"), name) if start[:2] != ".." else ():
            yield f"/{found}" if wants_file else _folder(found)


def parse_project(text: str) -> Element:
    if (root := load_xml(text)).tag != "Project":
        raise UnreadableError("its root is not <Project>", root.line)
    return root


def _folder(path: str) -> str:
    return f"/{posixpath.dirname(path)}".rstrip("/") or "/."
