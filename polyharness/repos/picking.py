"""Choosing repos: by name as it is typed, and by their ties in the graph."""

import re
from collections.abc import Iterable, Sequence
from typing import Self

from polyharness.base.home import Home
from polyharness.repos.address import looks_like_address
from polyharness.repos.team_graph import load_graph
from polyharness.repos.walking import Ties
from polyharness_graph import Graph


class Names:
    """Finds names from a few of their letters."""

    def __init__(self, names: Iterable[str]) -> None:
        self._folded = sorted(((name.casefold(), name) for name in names), key=lambda pair: (len(pair[0]), pair[0]))
        self.all = [name for _, name in sorted(self._folded)]

    def matching(self, text: str) -> list[str]:
        """Best first: those whose last part starts with the text, that hold it, then that hold its letters in order."""
        if not (wanted := "".join(text.casefold().split())):
            return self.all
        # Each step can match in only one way, so that no name takes long.
        in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted))).match
        starts, holds, scattered = [], [], []
        for folded, name in self._folded:
            if wanted not in folded:
                if in_order(folded):
                    scattered.append(name)
            elif folded.startswith(wanted, folded.rfind("/") + 1):
                starts.append(name)
            else:
                holds.append(name)
        return starts + holds + scattered


class RepoChoices:
    """The repos that a session could take. Once it is loaded, every answer is quick enough for a key press."""

    def __init__(self, graph: Graph | None = None) -> None:
        self._ties = Ties(graph or Graph())
        self.names = Names(self._ties.repos)

    @classmethod
    def load(cls, home: Home) -> Self:
        return cls(load_graph(home))

    def matching(self, text: str) -> list[str]:
        """A path or a URL stands for itself."""
        return [*([text] if looks_like_address(text) else []), *self.names.matching(text)]

    def neighbours(self, picked: Sequence[str]) -> dict[str, str]:
        """The repos next to those `picked`, with the reason for each. Consumers come first: a change flows down."""
        reasons: dict[str, str] = {}
        for side, reason in ((self._ties.downstreams, "it depends on {}"), (self._ties.upstreams, "{} depends on it")):
            for name in picked:
                for other in sorted(side.get(name, {}).keys() - picked):
                    reasons.setdefault(other, reason.format(name))
        return reasons
