"""Links to pull requests, and the `Depends-On:` lines that hold them."""

import re
from dataclasses import dataclass
from typing import Self

from polyharness.base.errors import PolyError
from polyharness.config.forges import ForgeKind
from polyharness.repos.address import Address

_DEPENDS_ON = re.compile(r"^Depends-On:[ \t]*(\S+)\s*$", re.IGNORECASE | re.MULTILINE)
_LINK = re.compile(
    r"(?P<repo>https?://[^\s?#]+?)/(?P<route>pull|pulls|-/merge_requests)/(?P<number>\d{1,9})([/?#]\S*)?"
)
_KINDS: dict[str, ForgeKind] = {"pull": "github", "pulls": "gitea", "-/merge_requests": "gitlab"}


@dataclass(frozen=True)
class PullLink:
    repo: Address
    number: int
    kind: ForgeKind
    """As the shape of the link suggests."""

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _LINK.fullmatch(text.strip())
        if found is None or "/../" in found["repo"] + "/":
            hint = "Give the address of its page, such as https://git.example/acme/ui/pull/12."
            raise PolyError(f"{text} is not a link to a pull request.", hint=hint)
        return cls(Address.parse(f"{found['repo']}.git"), int(found["number"]), _KINDS[found["route"]])

    @property
    def url(self) -> str:
        route = next(route for route, kind in _KINDS.items() if kind == self.kind)
        return f"{self.repo.url.removesuffix('.git')}/{route}/{self.number}"

    @property
    def head_ref(self) -> str:
        """Where the forge keeps the head commit, for a pull request from a fork too."""
        return f"refs/{'merge-requests' if self.kind == 'gitlab' else 'pull'}/{self.number}/head"


def depends_on(body: str) -> list[str]:
    return list(dict.fromkeys(_DEPENDS_ON.findall(body)))
