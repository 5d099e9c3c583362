"""Who can read what this job writes, and so which repos it may speak of."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from polyharness.base import activity, progress
from polyharness.base.errors import PolyError
from polyharness.base.job import SILENT
from polyharness.forges import Forges
from polyharness.forges.model import Visibility
from polyharness.forges.site import find_site
from polyharness.repos.address import Address

SEE_FOR_YOURSELF = "Run `poly ci downstream --show-private` on your own machine, with the same sources."


@dataclass
class Audience:
    forges: Forges
    place: Address | None
    """The repo whose job this is."""
    visibility: Visibility = "public"
    """Of the job's log, summary, files and comment."""
    _known: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, forges: Forges, place: Address | None, told: str | None) -> "Audience":
        """`told` is what the job says of its repo. A repo on a host that says nothing may be public."""
        audience = cls(forges, place)
        known = [one for one in (told, audience.visibility_of(place) if place and place.host else "private") if one]
        audience.visibility = widest(*known) if known else "public"
        return audience

    @property
    def is_closed(self) -> bool:
        return self.visibility == "private"

    def may_name(self, repo: Address) -> bool:
        if self.is_closed or self.is_open(repo):
            return True
        return self._shares_forge(repo) and self.visibility == "internal" == self.visibility_of(repo)

    def is_open(self, repo: Address) -> bool:
        """To whoever can reach the upstream. What is public on a company's own forge is not public elsewhere."""
        site = find_site(self.forges.config, repo.host) if repo.host else None
        return bool(site and (site.is_public or self._shares_forge(repo))) and self.visibility_of(repo) == "public"

    def visibility_of(self, repo: Address) -> str | None:
        if repo.identity not in self._known:
            found = None
            with suppress(PolyError):
                forge = self.forges.at(repo.host)
                found = forge.remote(repo.path).describe().visibility if forge else None
            self._known[repo.identity] = found
        return self._known[repo.identity]

    def learn(self, repo: Address, visibility: str) -> None:
        self._known[repo.identity] = visibility

    @contextmanager
    def discreetly(self, doing: str) -> Iterator[None]:
        """For work on repos that may be private. Its steps, notices, errors and `-v` lines all name them."""
        progress.step(doing)
        with ExitStack() as stack:
            if self.is_closed:
                yield
                return
            stack.enter_context(progress.sent_to(SILENT))
            stack.enter_context(activity.muted())
            try:
                yield
            except SafeError:
                raise
            except Exception as error:  # noqa: BLE001 - a traceback holds paths too
                fault = "" if isinstance(error, PolyError) else f" with {type(error).__name__}"
                message = f"{doing} failed{fault}. The cause is not shown, since it may name a private repo."
                raise SafeError(message, hint=SEE_FOR_YOURSELF) from None

    def _shares_forge(self, repo: Address) -> bool:
        sites = [find_site(self.forges.config, one.host) if one and one.host else None for one in (repo, self.place)]
        return sites[0] is not None and sites[0] == sites[1]


def widest(*visibilities: str | None) -> Visibility:
    """Whatever is not known to be narrower is public."""
    if set(visibilities) <= {"private"}:
        return "private"
    return "internal" if set(visibilities) <= {"private", "internal"} else "public"


class SafeError(PolyError):
    """It names no repo but the upstream."""
