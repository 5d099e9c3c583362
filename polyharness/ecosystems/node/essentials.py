"""The part of a manifest or a lockfile that decides what is installed."""

import json
from collections.abc import Collection

from polyharness.ecosystems.manifests import table

_OVERRIDDEN = ("dependencies", "devDependencies", "optionalDependencies")


def essentials(text: bytes, linked: Collection[str]) -> bytes:
    """Without the package's own version, and without its ranges for `linked`, since a link overrides any range.

    Most changes edit only those, and an install can take a minute.
    """
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(document, dict):
        return text
    manifests = [document, table(document, "packages", "")]  # A lockfile holds a copy of the manifest.
    if any("workspaces" in manifest for manifest in manifests):  # Versions decide which members are used.
        return text
    for manifest in manifests:
        if "version" in manifest:
            manifest["version"] = ""
        for section in (table(manifest, name) for name in _OVERRIDDEN):
            section.update({name: "" for name in linked if ":" not in str(section.get(name, ":"))})
    return json.dumps(document).encode()
