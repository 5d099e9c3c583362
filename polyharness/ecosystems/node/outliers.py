"""Released packages whose range leaves out a link. They would not get that release, so they keep the one they ask for.

A client's override cannot be limited in a way that all clients share. So it reaches every copy, and such a package is
then given a folder of its own with the release, which the client installs under an alias.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import ProjectSite
from polyharness.ecosystems.manifests import read_json, strings, table
from polyharness.ecosystems.node.copies import Use
from polyharness_graph.ecosystems.registry import rules_for

_RECORD = "outliers.json"


def among(site: ProjectSite, uses: Iterable[Use]) -> dict[Use, str]:
    """Each with what it asks for, as `npm:name@range`. A peer shares the project's copy, whatever its range."""
    versions = {one.name: str(read_json(one.folder / "package.json").get("version")) for one in site.packages}
    found = {}
    for use in (use for use in uses if not use.is_own and use.name in versions):
        user, version = read_json(use.user / "package.json"), versions[use.name]
        range = table(user, "dependencies").get(use.key)
        # Some release tools leave `0.0.0-development` in the manifest, which says nothing of the release.
        is_judged = isinstance(range, str) and user.get("name") not in versions and not version.startswith("0.0.0")
        if is_judged and rules_for("npm").admits(str(range), version.partition("-")[0]) is False:
            found[use] = f"npm:{use.name}@{range}"
    return found


def alias_of(spec: str) -> str:
    return f"poly-released-{hashlib.sha256(spec.encode()).hexdigest()[:8]}"


def aliases_in(scratch: Path) -> dict[str, str]:
    """Those that are installed."""
    return table(read_json(scratch / _RECORD), "aliases")


def give_releases(site: ProjectSite, wanted: dict[Use, str], aliases: dict[str, str]) -> None:
    root, links = site.folder.resolve(), {use.user / "node_modules" / use.key: spec for use, spec in wanted.items()}
    links = {link: spec for link, spec in links.items() if link.is_relative_to(root)}
    made = [str(link.relative_to(root)) for link in links]
    (site.scratch / _RECORD).write_text(json.dumps({"aliases": aliases, "links": made}))
    for link, spec in links.items():
        remove_tree(link)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to((root / "node_modules" / alias_of(spec)).resolve())


def take_back(site: ProjectSite, scratch: Path) -> None:
    """Before a client runs, which would not know what to make of them. `scratch` may be a twin's."""
    for link in (site.folder / name for name in strings(read_json(scratch / _RECORD).get("links"))):
        if link.is_symlink():
            link.unlink()
