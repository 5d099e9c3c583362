import re

import pytest

from polyharness_graph.export.diagram import Diagram
from polyharness_graph.export.notations import to_dot, to_mermaid
from polyharness_graph.export.outline import outline
from polyharness_graph.export.page import to_html
from polyharness_graph.export.selection import Selection
from polyharness_graph.model import Edge, Repo
from tests.graph.trees import graph_of

pytestmark = pytest.mark.slow

AWKWARD = 'a"]|\\</script><img src=x>&$x\n'


def selection_of(*pairs):
    edges = [Edge(consumer, producer, "package", producer, "package.json", 1) for consumer, producer in pairs]
    return Selection([Repo(name) for name in sorted({name for pair in pairs for name in pair})], [], [], edges, [])


def test_a_tree_spells_out_each_repo_once_and_marks_cycles():
    diagram = Diagram.of(selection_of("wa", "wb", "ac", "bc", "cd", "dc", "xy", "yx"))
    assert [f"{row.branches}{row.box} {row.remark}".rstrip() for row in outline(diagram)] == [
        "w",
        "├─ a",
        "│  └─ c",
        "│     └─ d",
        "│        └─ c cycle",
        "└─ b",
        "   └─ c see above",
        "x",
        "└─ y",
        "   └─ x cycle",
    ]


def test_a_chain_deeper_than_the_stack_is_drawn():
    diagram = Diagram.of(selection_of(*((f"r{n}", f"r{n + 1}") for n in range(1100))))
    assert len(list(outline(diagram))) == 1101


def test_names_stay_text_in_dot_and_mermaid():
    diagram = Diagram.of(selection_of((AWKWARD, "ui")))
    assert r'n0 [label="a\"]|\\</script><img src=x>&amp;$x\\n"];' in to_dot(diagram)
    assert to_mermaid(diagram).splitlines() == [
        "flowchart LR",
        '  n0["a#34;#93;#124;#92;#60;/script#62;#60;img src#61;x#62;#38;#36;x#92;n"]',
        '  n1["ui"]',
        '  n0 -->|"ui"| n1',
    ]


def test_the_page_loads_nothing_and_no_name_can_end_its_script():
    page = to_html(graph_of(**{AWKWARD: {}}))
    assert page.count("</script>") == 2
    assert not re.search(r"<img|https?://|@import", page)
