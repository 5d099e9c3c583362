"""How an ecosystem spells names and judges versions."""

from polyharness_graph.model import EdgeKind


class Rules:
    """On their own, the rules of tags: a range is one tag, and admits only that. Ecosystems refine them."""

    edge_kind: EdgeKind = "package"
    purl_type: str | None = None
    """The type in a package URL, when it is not the ecosystem's name."""

    def normalise(self, name: str) -> str:
        """The name as readers report it. Look-ups ignore letter case besides."""
        return name

    def family(self, name: str) -> str:
        """What the names of a package's major versions have in common, where each has its own."""
        return name

    def names_up_to(self, name: str, version: str) -> list[str]:
        """Those names, as far as `version`. Users of the earlier ones must move too."""
        return []

    def is_version(self, text: str) -> bool:
        """Whether `text` names one version, as opposed to a range."""
        return True

    def admits(self, range: str, version: str) -> bool | None:
        """None when that cannot be told, as for a branch or a malformed range."""
        return self.same(range, version)

    def pinned(self, range: str) -> str | None:
        """The version that `range` installs with no lockfile to ask, if it leaves no choice."""
        return range

    def same(self, one: str, other: str) -> bool:
        return one.removeprefix("v") == other.removeprefix("v")
