"""Who gets which copy of a package, by npm's lockfile."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from typing import Any

from polyharness.ecosystems.manifests import table

_ASKING = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def users_by_version(lock: dict[str, Any], package: str) -> Counter[str]:
    """Those that ask for the same range move together, unless they bundle their copy, and so count as one."""
    places = table(lock, "packages") or dict(_nested(lock, ""))
    groups = {
        (str(copy["version"]), str(asked[package]), bool(copy.get("inBundle")))
        for place in places
        for asked in (table(places, place, key) for key in _ASKING)
        if package in asked and (copy := _found_from(place, places, package)).get("version")
    }
    return Counter(version for version, _, _ in groups)


def _found_from(folder: str, places: dict[str, Any], package: str) -> dict[str, Any]:
    while (place := posixpath.join(folder, "node_modules", package)) not in places and folder.strip("/"):
        folder = posixpath.dirname(folder)
    return table(places, place)


def _nested(entry: dict[str, Any], place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The first format, in the shape of the later ones."""
    yield (
        place,
        {"version": entry.get("version"), "inBundle": entry.get("bundled"), "dependencies": table(entry, "requires")},
    )
    for name in table(entry, "dependencies"):
        yield from _nested(table(entry, "dependencies", name), posixpath.join(place, "node_modules", name))
