"""The one way into a store. Work goes only where a person meant it to, and never into the open by accident."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.text import listed
from polyharness.config import Config
from polyharness.config.patterns import NamedRepo, RepoRef, names_of
from polyharness.stores.agreements import agreed_repos, identity_of
from polyharness.stores.configured import has_ties, is_meant_to_be_public, may_hold, resolved_tie
from polyharness.stores.interface import WritableStore
from polyharness.stores.kinds import connect, connect_bucket
from polyharness.stores.location import Location

_READERS = {
    "private": "everyone who can read that repo, which its forge says is private",
    "internal": "everyone with an account on its forge, which says that the repo is internal",
    "public": "anyone at all, as your config allows",
}


@dataclass(frozen=True)
class SharingRequest:
    """What a person is asked to agree to."""

    store: str
    readers: str
    repos: Sequence[RepoRef]

    def describe(self, *, lasting: bool) -> str:
        later = " Later sessions on the same repos will go there without this question." if lasting else ""
        return f"Work on {_names(self.repos)} will go to {self.store}, for {self.readers}.{later}"


Ask = Callable[[SharingRequest], None]
"""Returns only if the person agrees."""


def by_calling(request: SharingRequest) -> None:
    """For a command whose very purpose is to send the work: running it is the person's answer."""


class NotAgreedError(PolyError):
    def __init__(self, repos: Sequence[RepoRef], url: str) -> None:
        super().__init__(f"You have not yet agreed that work on {_names(repos)} may go to {url}.")


class PublicStoreError(PolyError):
    def __init__(self, url: str) -> None:
        super().__init__(
            f"{url} is public: anyone can read it, and sessions reveal code and conversations.",
            hint="Make it private, or use another. If it should be public, run `poly init --store URL --public`.",
        )


@dataclass
class Admission:
    """For one publication. Make another for the next, since a store can turn public at any time."""

    home: Home
    config: Config
    location: Location
    also_agreed: Collection[str] = ()
    """The identities of repos that were agreed for this work alone."""

    def open(self, repos: Iterable[RepoRef], ask: Ask | None = None) -> WritableStore:
        """For work on `repos`. Without `ask` nobody is there to agree to one that is new to the store."""
        repos = list({(repo.name, repo.url): repo for repo in repos}.values())
        if tied := [repo for repo in repos if not self.may_hold(repo)]:
            hint = "`poly store list` shows the ties. Choose that store, or change `store` under `[repos]` in config."
            raise PolyError(f"Config ties {_names(tied)} to another store than {self.location.url}.", hint=hint)
        if new := [repo for repo in repos if not self.is_agreed(repo)]:
            if ask is None:
                raise NotAgreedError(new, self.location.url)
            require_person(f"agree that work on {_names(new)} may go to {self.location.url}")
            ask(SharingRequest(self.location.url, self.readers(), new))
        self.readers()
        return connect(self.home, self.location)

    def may_hold(self, repo: RepoRef) -> bool:
        """False of a repo that config ties to another store. No answer to a question overrides that."""
        return not self._has_ties or may_hold(self.config, self.location, self.config.for_repo(repo).store)

    def is_agreed(self, repo: RepoRef) -> bool:
        settings = self.config.for_repo(repo)
        if not may_hold(self.config, self.location, settings.store):
            return False
        if any(resolved_tie(self.config, name) == self.location for name in settings.share_to):
            return True
        if repo.url is None:
            return any(repo.name.casefold() in names_of(agreed) for agreed in self._agreed.values())
        return (identity := identity_of(repo)) in self._agreed or identity in self.also_agreed

    def readers(self) -> str:
        """Who can read the store, in words. Raises if that is everyone and config does not say that it should be."""
        if self._visibility == "public" and not is_meant_to_be_public(self.config, self.location):
            raise PublicStoreError(self.location.url)
        if self._visibility:
            return _READERS[self._visibility]
        if self.location.is_on_disk:
            return f"everyone who can read that {'file' if self.location.kind == 'file' else 'folder'}"
        place = "bucket" if self.location.kind == "s3" else "repo"
        return f"everyone who can read that {place}; it takes credentials, but poly cannot tell who has them"

    def reread_agreements(self) -> None:
        vars(self).pop("_agreed", None)

    @cached_property
    def _visibility(self) -> str | None:
        if self.location.is_on_disk:
            return None
        if self.location.kind == "s3":
            return "public" if connect_bucket(self.home, self.location).answers_anyone() else None
        from polyharness.stores.git_readers import git_visibility  # It loads the forges, which a folder does without.

        return git_visibility(self.config, self.location.url)

    @cached_property
    def _has_ties(self) -> bool:
        return has_ties(self.config)

    @cached_property
    def _agreed(self) -> dict[str, NamedRepo]:
        return agreed_repos(self.home, self.location)


def _names(repos: Sequence[RepoRef]) -> str:
    return listed(list(dict.fromkeys(repo.name for repo in repos)))
