"""Which of a rollout's repos this machine has indexed.

The log may be someone else's, and does not get to say whose code is run here.
"""

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.repos.address import Address
from polyharness.repos.known import KnownRepo, known_repos
from polyharness.session.rollout import Rollout, Target


class IndexedRepos:
    def __init__(self, home: Home) -> None:
        self._repos = [repo for repo in known_repos(home) if repo.indexed]
        self._by_identity = {repo.address.identity: repo for repo in self._repos}

    def require(self, target: Target) -> KnownRepo:
        if known := self._find(target):
            return known
        raise PolyError(f"{target.name} is not indexed on this machine.", hint=f"Run `poly index {target.url}`.")

    def lacks(self, rollout: Rollout, target: Target) -> bool:
        """Whether the repo cannot start until it is indexed."""
        try:
            return target.name not in rollout.session.repos and self._find(target) is None
        except PolyError:  # An address that no index would have is that repo's failure, in its turn.
            return False

    def _find(self, target: Target) -> KnownRepo | None:
        address = Address.parse(target.url)
        same_name = (repo for repo in self._repos if repo.name == target.name and not address.host)
        return self._by_identity.get(address.identity) or next(same_name, None)
