"""The failed tests in what node:test prints, as TAP or in its `spec` form, and in other runners' TAP."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

_LINES = re.compile(
    r"^(?P<indent> *)(?:(?:# Subtest:|▶) (?P<group>.+)"
    r"|not ok \d+ (?:- )?(?P<tap>(?:(?! # TODO).)+)(?:\n +---(?:\n +\w+: .*)*?\n +location: '(?P<file>.+):\d+:\d+')?"
    r"|✖ (?P<spec>.+) \([\d.]+ms\))$",
    re.MULTILINE,
)
SCRIPT_LINE = r"^(?:[$>]|npm notice run) "
"""How a client announces a script that it runs. npm 12 has a way of its own."""
_RECAP = re.compile(rf"^✖ failing tests:$.*?(?={SCRIPT_LINE}|\Z)", re.MULTILINE | re.DOTALL)
_RECAPPED = re.compile(r"^test at (.+):\d+:\d+\n✖ (.+) \([\d.]+ms\)$", re.MULTILINE)


def failed_tests(text: str) -> frozenset[str]:
    """Titles repeat, so an id has the file and the groups too, and a number if even those are the same."""
    counts = Counter(_ids(text))
    return frozenset(f"{name} ({n + 1})" if n else name for name, count in counts.items() for n in range(count))


def _ids(text: str) -> Iterator[str]:
    files = defaultdict(list)
    for file, title in _RECAPPED.findall(text):
        files[title].append(file)
    groups: dict[int, str] = {}
    previous: list[str] = []
    for line in _LINES.finditer(_RECAP.sub("", text)):
        depth, title = len(line["indent"]), line["group"] or line["tap"] or line["spec"]
        groups = {outer: name for outer, name in groups.items() if outer < depth} | {depth: title}
        if line["group"]:
            continue
        path = list(groups.values())
        # A group fails with any test in it. Counting it would make two different failures look alike.
        is_group, previous = previous[:-1] == path, path
        if not is_group:
            file = (line["file"] or (files[title].pop(0) if files[title] else "")).removeprefix("file://")
            yield " > ".join(path if title.endswith(file) else [file, *path])
