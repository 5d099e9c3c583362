"""The names in a lesson that may tell outsiders about your organisation.

One that can be nothing else is taken out. One that could be an ordinary word, such as `billing`, is pointed at.
"""

import ipaddress
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import Config
from polyharness.config.forges import ForgesConfig
from polyharness.forges.site import configured_sites, find_site
from polyharness.memory.lessons.book import Lesson
from polyharness.repos.address import Address
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.repos.known import known_repos
from polyharness.repos.team_graph import load_graph
from polyharness.session.listing import list_local
from polyharness.session.lookup import local_session
from polyharness.stores.configured import configured_stores
from polyharness_graph.model import Produces

_REST = r"""(?:[^\s'"`<>]*[^\s'"`<>.,;:!?)\]])?"""
_LABELS = r"(?<![\w-])(?<![\w-]\.)(?:\w[\w-]*\.)+"
_HUMP = r"(?-i:(?<=[a-z0-9])(?=[A-Z]))"
_LAST = r"(?![\w-]|\.\w)"
_SURE = {
    "path": rf"(?<![\w.])(?:(?:/var|/usr|/export)?/home|(?:/mnt)?(?:/[a-z])?/Users|/root|[A-Z]:\\+Users)[/\\]{_REST}",
    "email": r"(?<![\w.+-])[\w.+-]+@(?:[a-z][a-z0-9-]*\.)+[a-z]{2,}\b(?::[\w./~-]*\w)?",
    "host": rf"(?:\w+://)?{_LABELS}(?:internal|intranet|corp|lan|svc|cluster\.local|home\.arpa|local(?=[:/]\w)){_LAST}{_REST}",
    "session": r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{16}\b",
}
_ANY_HOST = rf"(?<=://)[\w.-]+|{_LABELS}(?:com|net|org|io|dev|app|cloud|co|ai|tech|example|local){_LAST}"
_IP_ADDRESS = re.compile(
    r"(?:\w+://)?(?<![\w.])(?P<user>[\w.+-]+@)?"
    rf"\[?(?P<number>\d{{1,3}}(?:\.\d{{1,3}}){{3}}|f[cde][\da-f]{{2}}:[\da-f:]*[\da-f]){_LAST}\]?{_REST}",
    re.IGNORECASE,
)
_NOBODYS_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0")


@dataclass(frozen=True)
class PrivateName:
    name: str
    kind: str
    """repo, package, host, session, path, email, or any other `name`."""
    is_taken_out: bool


class _Match(NamedTuple):
    start: int
    end: int
    kind: str
    is_sure: bool


@dataclass
class NameFilter:
    names: dict[str, str]
    """The kind of each name that this machine knows."""
    keep: Collection[str] = ()
    hide: Collection[str] = ()
    public: str = ""
    """What the library says already."""
    found: dict[str, PrivateName] = field(default_factory=dict)

    def apply(self, text: str) -> str:
        """Where two overlap, one that is taken out wins, and then the longer."""
        kept, chosen = {name.casefold() for name in self.keep}, list[_Match]()
        for match in sorted(self._matches(text), key=lambda one: (not one.is_sure, one.start - one.end)):
            if all(match.end <= other.start or other.end <= match.start for other in chosen):
                chosen.append(match)
        for start, end, kind, is_sure in sorted(chosen, reverse=True):
            name = text[start:end]
            if name.casefold() not in kept and not re.search(_as_a_word(name), self.public, re.IGNORECASE):
                self.found[name.casefold()] = PrivateName(name, kind, is_sure)
                text = f"{text[:start]}<{kind}>{text[end:]}" if is_sure else text
        return text

    def _matches(self, text: str) -> Iterator[_Match]:
        def each(pattern: str, kind: str, is_sure: bool) -> Iterator[_Match]:
            return (_Match(*found.span(), kind, is_sure) for found in re.finditer(pattern, text, re.IGNORECASE))

        for name in filter(str.strip, self.hide):
            yield from each(_as_a_word(name), self.names.get(name.casefold(), "name"), True)
        letters = _letters(text)
        for name, kind in self.names.items():
            if _letters(name) not in letters:
                continue
            if kind == "host":  # With all that is under it, and the rest of its URL.
                yield from each(
                    rf"(?:\w+://)?(?:[\w.+-]+@)?(?:[\w-]+\.)*{_as_a_word(name)}{_REST}", kind, not name.isalpha()
                )
            elif kind == "name":  # An owner, whose repos and packages start with it.
                yield from each(rf"{_as_a_word(name)}/[\w.-]*\w", "repo", True)
                yield from each(rf"@{_as_a_word(name)}/[\w.-]*\w", "package", True)
                yield from each(_as_a_word(name), kind, not name.isalpha())
            else:
                yield from each(_as_a_word(name), kind, not name.isalpha())
        for kind, pattern in _SURE.items():
            yield from each(pattern, kind, True)
        yield from (one for one in each(_ANY_HOST, "host", False) if text[one.start : one.end] not in _NOBODYS_HOSTS)
        for found in _IP_ADDRESS.finditer(text):
            with suppress(ValueError):
                is_private = not ipaddress.ip_address(found["number"]).is_global
                # `name@4.1.2.3` is more often a version.
                if found["number"] not in _NOBODYS_HOSTS and (is_private or not found["user"]):
                    yield _Match(*found.span(), "host", is_private)


def names_known_here(home: Home, config: Config, lesson: Lesson) -> dict[str, str]:
    """Nothing on this machine says which repos and packages are public, so none is taken to be."""
    sessions, origins = list_local(home), {record.session for record in lesson.history}
    urls = [repo.address.url for repo in known_repos(home)] + [repo.url for one in sessions for repo in one.repos]
    urls += [location.url for location in configured_stores(config).values()]
    names = {name: "host" for site in configured_sites(config) for name in _host_names(site.host)}
    for url in urls:
        with suppress(PolyError):
            names = dict(_address_names(Address.parse(url))) | names
    graphs = [load_graph(home)]
    for session in sessions:
        names |= dict.fromkeys(
            [session.id[:6], session.unique_name, *(repo.branch for repo in session.repos)], "session"
        )
        names |= {session.name: "session"} if session.id in origins or not session.name.isalpha() else {}
        if session.id in origins and session.path:
            local = local_session(home, session.id)
            graphs.append(graph_of_checkouts(home, local.checkouts(local.state()), apis=False))
    names |= {made.package: "package" for graph in graphs for made in graph.index.rows(Produces)}
    repos = (repo for record in lesson.history if record.finding for repo in record.finding.repos)
    names |= {name: "repo" for repo in repos for name in (repo, repo.rpartition("/")[2])}
    return {name.casefold(): kind for name, kind in names.items() if len(_letters(name)) > 1}


def _address_names(address: Address) -> Iterator[tuple[str, str]]:
    *owners, last = address.name.split("/")
    yield from ((owner, "name") for owner in owners)
    yield from ((name, "repo") for name in (last, address.name, address.path))
    yield from ((name, "host") for name in _host_names(address.host or ""))


def _host_names(host: str) -> list[str]:
    """`git.acme.example` gives away `acme.example` too."""
    bare, site = host.partition(":")[0], find_site(ForgesConfig(), host)
    if not bare or (site and site.is_public):
        return []
    if bare in _NOBODYS_HOSTS:
        return [host] if host != bare else []
    labels = bare.split(".")
    return [bare, ".".join(labels[1:])] if len(labels) > 2 and not labels[-1].isdigit() else [bare]


def _as_a_word(name: str) -> str:
    """`billing-core` is also `billing_core` in code, and the start of `BillingCoreError`."""
    parts = f"(?:[-_.]|{_HUMP})".join(map(re.escape, re.split("[-_.]", name)))
    return rf"(?:(?<![^\W_])|{_HUMP}){parts}(?:(?![^\W_])|{_HUMP})"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
