"""A comment of poly's own under a pull request, of which there is only ever one."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import AliasChoices, AliasPath, Field

from polyharness.forges.api import ForgeApi, Query, Reply, tolerating

_MARK = "<!-- poly:report "


class _Posted(Reply):
    id: int
    body: str | None = None
    author: str = Field("", validation_alias=AliasChoices(AliasPath("user", "login"), AliasPath("author", "username")))


def is_report(text: str | None) -> bool:
    return (text or "").startswith(_MARK)


@dataclass(frozen=True)
class Thread:
    """The comments under one pull request."""

    api: ForgeApi
    url: str
    query: Query
    comments_url: str
    """What a comment's id is added to."""
    edits_with: str

    def keep(self, topic: str, text: str, is_own: Callable[[str], bool] | None) -> None:
        """Anyone can copy the mark, and could edit their comment again afterwards. So its author counts too.

        Without `is_own`, only a new comment tells whose the token is, and it takes the place of the last.
        """
        mark = f"{_MARK}{topic} -->"
        fields = {"body": f"{mark}\n{text}"}
        marked = [one for one in self.api.pages(_Posted, self.url, self.query) if (one.body or "").startswith(mark)]
        if not (kept := next((one for one in marked if is_own and is_own(one.author)), None)):
            kept = self.api.create(_Posted, self.url, fields)
        elif (kept.body or "").strip() != fields["body"].strip():
            self.api.send(self.edits_with, f"{self.comments_url}/{kept.id}", fields)
        for surplus in (one for one in marked if one.author == kept.author and one.id != kept.id):
            with tolerating(404):
                self.api.send("DELETE", f"{self.comments_url}/{surplus.id}")
