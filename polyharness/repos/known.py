"""From what a person typed to the repo that they mean."""

from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.home import Home
from polyharness.repos.address import Address, looks_like_address


class UnknownRepoError(PolyError):
    pass


@dataclass(frozen=True)
class KnownRepo:
    name: str
    address: Address
    """Its real remote: for a clone on this machine, its origin if it has one."""
    clone: Path | None = None
    """A clone on this machine, to read when the remote cannot be reached."""
    indexed: bool = False
    """Whether it comes from the person's own sources."""


def find_repo(home: Home, text: str) -> KnownRepo:
    """By address, or by an indexed repo's name or the unique last part of one."""
    if looks_like_address(text):
        address = Address.parse(text)
        return KnownRepo(address.name, address)
    raise UnknownRepoError(f"There is no repo {text}.", hint="Give its URL or path, or `poly index` it first.")
