"""The diagram as indented trees. What lies below a box is spelled out only once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polyharness_graph.export.diagram import Arrow, Diagram


class Row(NamedTuple):
    branches: str
    """The lines that are drawn in front of the name."""
    box: str
    arrow: Arrow | None = None
    remark: str = ""


def whole_outline(diagram: Diagram) -> Iterator[Row]:
    """From the boxes that nothing uses, down to what they use."""
    producers = {arrow.producer for arrow in diagram.arrows}
    from_the_top = [box for layer in reversed(diagram.layers()) for box in layer]
    return outline(diagram, sorted(from_the_top, key=producers.__contains__))


def outline(diagram: Diagram, roots: Iterable[str], *, consumers: bool = False) -> Iterator[Row]:
    below = defaultdict(list)
    for arrow in diagram.arrows:
        near, far = (arrow.producer, arrow.consumer) if consumers else (arrow.consumer, arrow.producer)
        below[near].append((far, arrow))
    shown: set[str] = set()
    for root in (root for root in roots if root not in shown):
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
