"""The quick look at a file must let through all that the slower search would find."""

import random
import re

import pytest

from polyharness_graph.apis import brokers, frameworks
from polyharness_graph.apis.signs import Patterns, as_ascii, is_found
from tests.graph.apis.services import found

TABLES = (frameworks.ROUTING, frameworks.ANNOTATIONS, frameworks.CLIENTS, brokers.CALLS, brokers.ANNOTATIONS)


def test_every_row_means_the_same_to_both_engines():
    chance, hits = random.Random(0), set()
    for pattern in sorted({one for table in TABLES for row in table._rows for one in (row.names, row.on, row.sign)}):
        pieces = [*re.findall(r"[a-z]+", pattern), *"é. $(/'\"\n@"]
        for text in ("".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(100)):
            hits.add(expected := re.search(pattern, text) is not None)
            assert is_found(pattern, as_ascii(text)) == expected, (pattern, text)
    assert hits == {True, False}


def test_a_pattern_that_is_added_late_is_looked_for_too():
    patterns = Patterns(whole=True)
    patterns.add("a+")
    assert patterns.found_in(b"aa") == {"a+"}
    patterns.add("..")
    assert (patterns.found_in(b"aa"), patterns.found_in(b"aab")) == ({"a+", ".."}, set())


@pytest.mark.parametrize("router", ["маршрут", "路由"])
def test_a_name_may_be_in_any_script(router):
    assert found("serves", {"app.py": f'@{router}.get("/pets")\ndef pets(): ...\n'}) == ["GET /pets"]
