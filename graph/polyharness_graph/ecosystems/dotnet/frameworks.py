"""Target frameworks, such as `net8.0`, `net472` and `netstandard2.0`."""

import re
from typing import NamedTuple

CORE, FRAMEWORK, STANDARD = ".NETCoreApp", ".NETFramework", ".NETStandard"


class Framework(NamedTuple):
    family: str
    version: tuple[int, ...]


def framework_named(name: str) -> Framework | None:
    if found := re.fullmatch(r"net(standard|coreapp|)(\d{1,3})\.(\d)(-[\w.]+)?", name.strip().lower()):
        return Framework(STANDARD if found[1] == "standard" else CORE, (int(found[2]), int(found[3])))
    found = re.fullmatch(r"net(\d{2,3})", name.strip().lower())
    return Framework(FRAMEWORK, tuple(map(int, found[1]))) if found else None


def can_use(target: str, other: str) -> bool | None:
    """Whether a project for `target` can use a library for `other`."""
    own, library = framework_named(target), framework_named(other)
    if not (own and library):
        return None
    if library.family != STANDARD or own.family == STANDARD:
        return own.family == library.family and own.version >= library.version
    if library.version > (2, 0):
        return own.family == CORE and own.version >= (3, 0)
    return own.family == CORE or own.version >= (4, 6, 1) or library.version < (1, 2)
