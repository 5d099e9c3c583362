"""The diagram as indented trees. What lies below a box is spelled out only once."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from polyharness_graph.export.diagram import Arrow, Diagram


class Row(NamedTuple):
    branches: str
    """The lines that are drawn in front of the name."""
    box: str
    arrow: Arrow | None = None
    remark: str = ""


def outline(diagram: Diagram, roots: Collection[str] | None = None, *, consumers: bool = False) -> Iterator[Row]:
    """What the roots use, or with `consumers` what uses them. By default, every box that has an arrow is shown."""
    below = defaultdict(list)
    for arrow in diagram.arrows:
        near, far = (arrow.producer, arrow.consumer) if consumers else (arrow.consumer, arrow.producer)
        below[near].append((far, arrow))
    shown: set[str] = set()
    for root in (root for root in _in_order(diagram, roots, consumers) if root not in shown):
        pending: list[tuple[Row, str, tuple[str, ...]]] = [(Row("", root), "", ())]
        while pending:
            row, indent, above = pending.pop()
            if row.box in shown:
                yield row._replace(remark="cycle" if row.box in above else "see above" if below[row.box] else "")
                continue
            shown.add(row.box)
            yield row
            for position, (box, arrow) in enumerate(reversed(below[row.box])):
                branch, stem = ("├─ ", "│  ") if position else ("└─ ", "   ")
                pending.append((Row(indent + branch, box, arrow), indent + stem, (*above, row.box)))


def _in_order(diagram: Diagram, roots: Collection[str] | None, consumers: bool) -> list[str]:
    """A box comes before all that would stand below it, so that it starts no tree of its own needlessly."""
    layers = diagram.layers()
    boxes = [box for layer in (layers if consumers else reversed(layers)) for box in layer]
    return boxes if roots is None else [box for box in boxes + diagram.unconnected() if box in roots]
