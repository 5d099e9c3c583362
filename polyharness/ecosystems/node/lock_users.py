"""Who gets which copy of a package, by npm's lockfile."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator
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
        if package in asked and (copy := table(places, _found_from(place, places, package))).get("version")
    }
    return Counter(version for version, _, _ in groups)


def needed_only_by(lock: dict[str, Any], tools: Collection[str]) -> set[str]:
    """The packages that would go if the project and its members dropped those development dependencies.

    What another package bundles is among them, since the project has no say in it.
    """
    places = table(lock, "packages")
    own = {place for place in places if "node_modules" not in place.split("/")}
    reached, waiting = set(own), list(own)
    while waiting:
        place = waiting.pop()
        asked = {
            name
            for key in _ASKING
            for name in table(places, place, key)
            if key != "devDependencies" or name not in tools
        }
        found = (_found_from(place, places, name) for name in asked)
        unbundled = {one for one in found if one.count("node_modules/") < 2 or not table(places, one).get("inBundle")}
        waiting += (new := unbundled - reached)
        reached |= new
    return {_name_at(one, places) for one in places} - {_name_at(one, places) for one in reached}


def _name_at(place: str, places: dict[str, Any]) -> str:
    return str(table(places, place).get("name") or place.rpartition("node_modules/")[2])


def _found_from(folder: str, places: dict[str, Any], package: str) -> str:
    while (place := posixpath.join(folder, "node_modules", package)) not in places and folder.strip("/"):
        folder = posixpath.dirname(folder)
    return place


def _nested(entry: dict[str, Any], place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The first format, in the shape of the later ones."""
    yield (
        place,
        {"version": entry.get("version"), "inBundle": entry.get("bundled"), "dependencies": table(entry, "requires")},
    )
    for name in table(entry, "dependencies"):
        yield from _nested(table(entry, "dependencies", name), posixpath.join(place, "node_modules", name))
