"""Regular expressions mean the same on every supported Python."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
_UNGUARDED = re.compile(r"(?<!\\)(?<!\|\(\?!\))\)(?:[*+?]|\{[\d,]+\})\+")


def test_a_group_that_repeats_possessively_ends_in_an_alternative_that_fails():
    """Early releases of Python 3.11, such as Debian 12's, keep what the last, failed try of such a group consumed.

    A last alternative `(?!)` matches nothing, and makes them step back first.
    """
    sources = [path for folder in ("polyharness", "graph", "tui") for path in (ROOT / folder).rglob("*.py")]
    unguarded = {str(path.relative_to(ROOT)) for path in sources if _UNGUARDED.search(path.read_text())}
    assert not unguarded
