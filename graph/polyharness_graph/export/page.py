"""The diagram as one HTML file that loads nothing from anywhere."""

import base64
import hashlib
import json
from collections import defaultdict
from importlib import resources
from string import Template

from polyharness_graph.export.diagram import Diagram
from polyharness_graph.export.selection import Selection


def to_html(diagram: Diagram, selection: Selection, indexed_at: float | None = None) -> str:
    folder = resources.files(__package__)
    page, style, script = (folder.joinpath(f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js"))
    data = json.dumps(_data(diagram, selection) | {"indexedAt": indexed_at}, separators=(",", ":"))
    return Template(page).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.replace("<", "\\u003c"),  # No name can end the element that holds it.
    )


def _data(diagram: Diagram, selection: Selection) -> dict[str, object]:
    """Rows are lists, and refer to boxes by position, to keep a large organisation's page small."""
    position = {box: number for number, box in enumerate(diagram.repo_of)}
    layer_of = {box: number for number, layer in enumerate(diagram.layers()) for box in layer}
    produces, problems = defaultdict(set), defaultdict(list)
    for row in selection.produces:
        produces[row.repo].add((row.package, row.ecosystem))
    for problem in selection.problems:
        problems[problem.repo].append((problem.path, problem.line, problem.reason))
    return {
        "noun": "repo" if all(box == repo for box, repo in diagram.repo_of.items()) else "project",
        "boxes": [
            (box, layer_of.get(box), sorted(produces[repo]) if box == repo else [], problems[repo])
            for box, repo in diagram.repo_of.items()
        ],
        "edges": [
            (position[a.consumer], position[a.producer], edge.kind, edge.name, edge.file, edge.line, edge.confidence)
            for a in diagram.arrows
            for edge in a.edges
        ],
    }
