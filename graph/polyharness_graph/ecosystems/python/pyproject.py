"""pyproject.toml and Pipfile."""

from dataclasses import replace
from typing import Any

from polyharness_graph.ecosystems.python.declared import Declared, Need, parse_requirement
from polyharness_graph.ecosystems.python.rules import normalise
from polyharness_graph.formats.text import array, line_of, string, table
from polyharness_graph.formats.toml import load_toml
from polyharness_graph.model import Scope


def parse_pyproject(text: str) -> Declared:
    data = load_toml(text)
    project, tool = table(data, "project"), table(data, "tool")
    poetry, flit = table(tool, "poetry"), table(tool, "flit", "metadata")
    declared = Declared(
        string(project, "name") or string(poetry, "name") or string(flit, "dist-name") or string(flit, "module"),
        string(project, "version") or string(poetry, "version"),
    )
    for holder in (project, *table(tool, "hatch", "metadata", "hooks").values()):
        declared.require(array(holder, "dependencies"), "runtime")
        _require_groups(declared, table(holder, "optional-dependencies"), "optional")
    declared.require(array(flit, "requires"), "runtime")
    _require_groups(declared, table(flit, "requires-extra"), "optional")
    _require_groups(declared, table(data, "dependency-groups"), "dev")
    _require_groups(declared, table(tool, "pdm", "dev-dependencies"), "dev")
    declared.require(array(tool, "uv", "dev-dependencies"), "dev")
    _read_poetry(declared, poetry, only_adds_sources="dependencies" in project)
    _apply_sources(declared, table(tool, "uv", "sources"))
    _read_limits(declared, tool)
    _read_dynamic(declared, project, tool)
    declared.require(array(data, "build-system", "requires"), "build")
    return declared


def parse_pipfile(text: str) -> Declared:
    data = load_toml(text)
    declared = Declared()
    for category in (key for key in data if key not in ("source", "requires", "scripts", "pipenv")):
        for name, entry in table(data, category).items():
            need = _from_table(name, entry, "runtime" if category == "packages" else "dev")
            declared.needs.append(replace(need, range="") if need.range == "*" else need)
    return declared


def _require_groups(declared: Declared, groups: dict[str, Any], scope: Scope) -> None:
    for group in groups:
        # A table includes another group, whose members are listed anyway. PDM marks local folders with `-e`.
        entries = (entry for entry in array(groups, group) if not isinstance(entry, dict))
        declared.require((entry for entry in entries if not str(entry).startswith("-e ")), scope)


def _read_poetry(declared: Declared, poetry: dict[str, Any], *, only_adds_sources: bool) -> None:
    groups: list[tuple[dict[str, Any], Scope]] = [(table(poetry, "dev-dependencies"), "dev")]
    for name, group in table(poetry, "group").items():
        groups.append((table(group, "dependencies"), "runtime" if name == "main" else "dev"))
    if only_adds_sources:
        _apply_sources(declared, table(poetry, "dependencies"))
        for name, entry in table(poetry, "dependencies").items():
            narrowing = (_from_table(name, choice, "runtime") for choice in _listed(entry))
            declared.limits += [replace(need, dialect="poetry") for need in narrowing if need.written]
    else:
        groups.insert(0, (table(poetry, "dependencies"), "runtime"))
    for entries, scope in groups:
        for name, entry in entries.items():
            for choice in _listed(entry) if name.lower() != "python" else ():
                is_extra = scope == "runtime" and isinstance(choice, dict) and choice.get("optional")
                need = _from_table(name, choice, "optional" if is_extra else scope)
                declared.needs.append(replace(need, dialect="poetry"))


def _from_table(name: str, entry: object, scope: Scope) -> Need:
    range = string(entry) or string(entry, "version") or ""
    need = _with_source(Need(normalise(name), range, scope, line_of(name), written=range), entry)
    has_marker = any(string(entry, key) for key in ("markers", "python", "platform"))
    return replace(need, range=need.range or need.location or "", has_marker=has_marker)


def _apply_sources(declared: Declared, sources: dict[str, Any]) -> None:
    by_name = {normalise(name): next(iter(_listed(source)), None) for name, source in sources.items()}
    declared.needs = [_with_source(need, by_name.get(need.name)) for need in declared.needs]


def _with_source(need: Need, source: object) -> Need:
    if url := string(source, "git"):
        need = need.from_url(url if url.startswith("git+") else f"git+{url}")
        revision = string(source, "tag") or string(source, "rev") or string(source, "ref")
        return replace(need, revision=revision or need.revision)
    if url := string(source, "path") or string(source, "url") or string(source, "file"):
        return need.from_url(url)
    return replace(need, origin="path") if isinstance(source, dict) and source.get("workspace") else need


def _read_limits(declared: Declared, tool: dict[str, Any]) -> None:
    for key in ("constraint-dependencies", "override-dependencies"):
        needs = (parse_requirement(text, "runtime") for text in array(tool, "uv", key) if isinstance(text, str))
        declared.limits += filter(None, needs)
    for name, sources in table(tool, "uv", "sources").items():  # They hold for a workspace's members too.
        declared.limits += [_from_table(name, source, "runtime") for source in _listed(sources)]
    for name, entry in table(tool, "pdm", "resolution", "overrides").items():
        need = _from_table(name, entry, "runtime")
        declared.limits.append(replace(need, range=f"=={entry}") if str(entry)[:1].isdigit() else need)


def _read_dynamic(declared: Declared, project: dict[str, Any], tool: dict[str, Any]) -> None:
    dynamic = table(tool, "setuptools", "dynamic")
    declared.includes += [(path, "runtime") for path in _listed(table(dynamic, "dependencies").get("file"))]
    from_hatch = array(tool, "hatch", "metadata", "hooks", "requirements_txt", "files")
    declared.includes += [(path, "runtime") for path in from_hatch]
    for extra in table(dynamic, "optional-dependencies").values():
        declared.includes += [(path, "optional") for path in _listed(table(extra).get("file"))]
    if not declared.includes and "poetry" not in tool and all(need.scope != "runtime" for need in declared.needs):
        declared.dynamic_line = next((line_of(key) for key in array(project, "dynamic") if key == "dependencies"), None)


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
