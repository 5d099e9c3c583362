"""The solution or project that stands for a folder, and what NuGet has resolved for the projects in it."""

import re
from pathlib import Path
from shlex import quote
from typing import Literal

from polyharness.ecosystems.manifests import read_json, read_text, table

MANIFESTS = ("*.slnx", "*.sln", "*.csproj", "*.fsproj", "*.vbproj")


def entry_of(folder: Path, patterns: tuple[str, ...] = MANIFESTS) -> Path:
    """Of several solutions, the one with the shortest name is usually the whole."""
    found = (
        file for pattern in patterns for file in sorted(folder.glob(pattern), key=lambda one: (len(one.name), one))
    )
    return next(found, folder)


def commands_for(folder: Path) -> dict[Literal["build", "test"], str]:
    """`dotnet` must be told which file is meant if there is any other that it could build, such as a `.dcproj`."""
    entry = entry_of(folder)
    if all(file == entry for pattern in ("*.*proj", "*.sln", "*.sln[xf]") for file in folder.glob(pattern)):
        return {"build": "dotnet build", "test": "dotnet test"}
    settings = next(filter(Path.is_file, (one / "global.json" for one in (folder, *folder.parents))), folder)
    option = "--solution " if entry.suffix.startswith(".sln") else "--project "
    option = option if "Microsoft.Testing.Platform" in read_text(settings) else ""
    return {"build": f"dotnet build ./{quote(entry.name)}", "test": f"dotnet test {option}./{quote(entry.name)}"}


def resolved_in(folder: Path) -> dict[str, dict[str, set[str]]]:
    """By project file, the versions of each package."""
    resolved: dict[str, dict[str, set[str]]] = {}
    for assets in map(read_json, _files_in(folder, "project.assets.json")):
        packages = resolved.setdefault(str(table(assets, "project", "restore").get("projectPath")), {})
        for library in (one for one in table(assets, "libraries") if assets["libraries"][one].get("type") == "package"):
            name, _, version = library.partition("/")
            packages.setdefault(name, set()).add(version)
    return resolved


def file_asking_for(folder: Path, package: str) -> Path | None:
    asking = re.compile(rf"""(?i)<(?:PackageReference|package)\s[^>]*\b(?:Include|id)=["']{re.escape(package)}["']""")
    files = (file for pattern in (*MANIFESTS[2:], "packages.config") for file in _files_in(folder, pattern))
    return next((file for file in files if asking.search(read_text(file))), None)


def _files_in(folder: Path, pattern: str) -> list[Path]:
    """Upstreams are built below `.git`."""
    return sorted(file for file in folder.rglob(pattern) if ".git" not in file.relative_to(folder).parts)
