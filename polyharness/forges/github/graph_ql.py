"""GitHub's GraphQL API, which alone tells of review threads, drafts, the merge queue and older branch protection."""

from collections.abc import Collection
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from polyharness.forges.api import ForgeApi, Reply
from polyharness.forges.interface import ForgeError
from polyharness.forges.refusals import TRY_LATER


class GraphQlNode(Reply, alias_generator=to_camel):
    pass


Shape = TypeVar("Shape", bound=GraphQlNode)


class _Complaint(Reply):
    message: str
    type: str = ""
    path: tuple[str | int, ...] = ()


class _Answer(Reply):
    data: dict[str, Any] | None = None
    errors: tuple[_Complaint, ...] = ()


class GitHubGraphQl:
    """Of one repo."""

    def __init__(self, api: ForgeApi, url: str, path: str) -> None:
        self._api = api
        self._url = url
        self._path = path

    def repository(self, shape: type[Shape], query: str, *, optional: Collection[str] = (), **given: object) -> Shape:
        """The `optional` fields are null for a token that may not read them."""
        owner, _, name = self._path.partition("/")
        body = {"query": query, "variables": {"owner": owner, "name": name, **given}}
        data = self._data(self._api.ask(_Answer, self._url, body), optional)
        try:
            return shape.model_validate(data.get("repository"))
        except ValidationError as error:
            hint = "Check the token's access to it."
            raise ForgeError(f"GitHub did not return the reviews and rules of {self._path}.", hint=hint) from error

    def change(self, mutation: str, **given: object) -> None:
        self._data(self._api.create(_Answer, self._url, {"query": mutation, "variables": given}), ())

    def _data(self, answer: _Answer, optional: Collection[str]) -> dict[str, Any]:
        if any(error.type.startswith("RATE_LIMIT") for error in answer.errors):  # It comes with status 200.
            raise ForgeError("GitHub's GraphQL rate limit is used up.", hint=TRY_LATER, status=429, passing=True)
        for error in answer.errors:
            if error.type != "FORBIDDEN" or not set(error.path) & set(optional):
                hint = f"See {self._api.site.url}/{self._path}/pulls."
                raise ForgeError(f"GitHub says: {error.message}", hint=hint, status=422)
        return answer.data or {}
