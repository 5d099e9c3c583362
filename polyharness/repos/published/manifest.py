"""The list of a published graph's repos. It comes from a store, so all of it is checked before it is kept."""

from dataclasses import asdict
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from polyharness.base.errors import PolyError
from polyharness.repos.address import Address
from polyharness_graph.model import Repo

_PART = r"\.?[\w+][\w.+~ -]*"

RepoName = Annotated[str, Field(pattern=rf"^{_PART}(/~?{_PART})*$", max_length=300)]
"""Nothing that poly or git would take for an address, a revision or an option."""


def _an_address(url: str) -> str:
    try:
        address = Address.parse(url)
    except (PolyError, OSError, RuntimeError) as error:
        raise ValueError("it is not a git address") from error
    if not (address.host or url.startswith("/")):
        raise ValueError("it is neither a URL nor an absolute path")
    return address.url


class _Line(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class ManifestRepo(_Line):
    name: RepoName
    url: Annotated[str, AfterValidator(_an_address)]
    sha: Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
    default_branch: Annotated[str, Field(pattern=r"^[^-\x00-\x20\x7f][^\x00-\x20\x7f]*$")] | None
    facts: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    """The SHA-256 of its line of facts."""

    @classmethod
    def of(cls, repo: Repo, facts: str) -> Self:
        return cls.model_validate(asdict(repo) | {"facts": facts})

    @classmethod
    def can_hold(cls, repo: Repo) -> bool:
        try:
            cls.of(repo, "0" * 64)
        except ValidationError:
            return False
        return True


class Gap(_Line):
    """A repo or a source that the publisher could not read."""

    repo: str
    reason: str
    ecosystem: str | None = None


class About(_Line):
    indexed_at: Annotated[float, Field(gt=0, lt=2**37)]
    gaps: list[Gap]
