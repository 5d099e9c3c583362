"""The solution or project that stands for a folder, and what NuGet has resolved for the projects in it."""

from pathlib import Path

from polyharness.ecosystems.manifests import read_json, table

MANIFESTS = ("*.slnx", "*.sln", "*.csproj", "*.fsproj", "*.vbproj")


def entry_of(folder: Path, patterns: tuple[str, ...] = MANIFESTS) -> Path:
    """Of several solutions, the one with the shortest name is usually the whole."""
    found = (
        file for pattern in patterns for file in sorted(folder.glob(pattern), key=lambda one: (len(one.name), one))
    )
    return next(found, folder)


def resolved_in(folder: Path) -> dict[str, dict[str, set[str]]]:
    """By project file, the versions of each package."""
    resolved: dict[str, dict[str, set[str]]] = {}
    for assets in map(read_json, folder.rglob("project.assets.json")):
        packages = resolved.setdefault(str(table(assets, "project", "restore").get("projectPath")), {})
        for library in (one for one in table(assets, "libraries") if assets["libraries"][one].get("type") == "package"):
            name, _, version = library.partition("/")
            packages.setdefault(name, set()).add(version)
    return resolved
