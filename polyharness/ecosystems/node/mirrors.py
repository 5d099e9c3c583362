"""npm and Yarn 1 write where each package came from into the lockfile, even if that was one person's mirror."""

import re
from collections import Counter, defaultdict

from polyharness.runner.running import Runner

_RESOLVED = re.compile(
    r'(?P<key>resolved"?:? ")(?P<registry>https?://[^"]+?/)(?=(?P<package>(?:@[^/"]+/)?[^/"]+)/-/[^"]+\.tgz)'
)
_SETTING = re.compile(r"""^[; ]*registry(?: =|:) ["'](http.+?)/?["']""", re.MULTILINE)


def registries_by_package(lockfile: str) -> dict[str, set[str]]:
    found = defaultdict(set)
    for one in _RESOLVED.finditer(lockfile):
        found[one["package"]].add(one["registry"])
    return found


def without_mirror(before: str, after: str, runner: Runner, *, is_yarn: bool) -> str:
    """Where the lockfile had the public registry, its new entries get that too. A mirror serves the same files."""
    old = registries_by_package(before)
    known = Counter(registry for registries in old.values() for registry in registries)
    if not known or all(one["registry"] in known for one in _RESOLVED.finditer(after)):
        return after
    # npm lists its built-in value first, and then the one in force.
    public, *chosen = _registries(runner, "npm", "config", "ls", "--long")
    publics = {public}
    if is_yarn:
        publics.update(_registries(runner, "yarn", "--no-default-rc", "config", "list")[:1])
        chosen += _registries(runner, "yarn", "config", "list")

    def restored(found: re.Match[str]) -> str:
        usual = max(old.get(found["package"]) or known, key=known.__getitem__)
        is_mirror = found["registry"] in chosen and found["registry"] not in known and usual in publics
        return found["key"] + usual if is_mirror else found[0]

    return _RESOLVED.sub(restored, after)


def _registries(runner: Runner, *listing: str) -> list[str]:
    return [f"{address}/" for address in _SETTING.findall(runner.read(listing))]
