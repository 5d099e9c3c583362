"""The graph as one HTML file that loads nothing from anywhere."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from importlib import resources
from string import Template

from polyharness_graph.export.page_data import page_data
from polyharness_graph.export.selection import select
from polyharness_graph.graph import Graph

_FILES = resources.files(__package__) / "browser"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)


def to_html(graph: Graph, around: Sequence[str] = (), kinds: Sequence[str] = (), *, projects: bool = False) -> str:
    """`around` and `kinds` cut the page down, as for `select`. With `projects`, it opens with services shown."""
    data = page_data(graph, select(graph, around, kinds))
    data |= {"around": list(around), "onlyKinds": list(kinds), "showsServices": projects}
    script = _joined("main.js", set())
    return Template(_read("page.html")).substitute(
        style=_read("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # No name can end its element.
    )


def _joined(module: str, seen: set[str]) -> str:
    """A module after all that it imports. They end up in one scope, so their top-level names must differ."""
    if module in seen:
        return ""
    seen.add(module)
    source = _read(module)
    imported = "".join(_joined(name, seen) for name in _IMPORT.findall(source))
    return imported + re.sub(r"(?m)^export ", "", _IMPORT.sub("", source))


def _read(name: str) -> str:
    return (_FILES / name).read_text("utf-8")
