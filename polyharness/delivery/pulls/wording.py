"""What a commit or a pull request says, given who can read it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from polyharness.base.text import listed, plural, printable, shorten
from polyharness.delivery.order import LandingOrder
from polyharness.delivery.pulls.body import Blocks
from polyharness.delivery.pulls.markdown import as_phrase, as_written
from polyharness.forges.model import Visibility
from polyharness.session.deployment import recorded_pairs
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.events.verification import Verified
from polyharness.session.local import short_id
from polyharness.session.naming import session_name
from polyharness.session.state import Session

_LONGEST_TITLE = 72
_LONGEST_TEXT = 12_000
_MOST_STEPS = 30
_MOST_COMMITS = 30
_MOST_SIBLINGS = 100
# Words with which a merge closes the issue of that number, in whichever repo it happens.
_CLOSING = re.compile(r"\b((?:clos|fix|resolv|implement)(?:e|es|ed|s|ing)?:? +(?:issues? +)?)(#\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Sibling:
    name: str
    host: str | None
    visibility: Visibility
    has_change: bool
    url: str | None = None
    branch: str | None = None
    """On plain git, once it is pushed."""


@dataclass(frozen=True)
class Wording:
    session: Session
    order: LandingOrder
    reader: Sibling
    """The repo that the words are for."""
    siblings: Sequence[Sibling]
    """Every repo of the session, with the reader."""
    link: str | None = None
    """The session's. It names the store, which is private."""
    details_in_public: bool = False
    locked_instead: Sequence[str] = ()
    """The versions that the reader has moved to, if its tool went past the one that a rollout asked for."""
    still_locked: Sequence[str] = ()
    """The older versions that a rollout could not raise."""

    @property
    def has_details(self) -> bool:
        return self.reader.visibility != "public" or self.details_in_public

    def branch(self, own: str) -> str:
        """`own` holds the session's name, which can give away the intent or a private repo."""
        name, id = self.session.name, short_id(self.session.id)
        is_intent = bool(self.session.intent) and name == session_name(None, self.session.intent)
        names_hidden = any(_words(repo.rpartition("/")[2]) in _words(name) for repo in self.hidden)
        if names_hidden or (is_intent and not self.has_details):
            return own.replace(name, "change" if id in own else f"change-{id}")
        return own

    def discreet(self, text: str) -> str:
        text = printable(text)
        return self._hidden_names.sub("a private repo", text) if self._hidden_names else text

    def title(self, subjects: Sequence[str]) -> str:
        """`subjects` are those of the commits, oldest first."""
        return self._headline or shorten(self.discreet(next(iter(subjects), "Update")), _LONGEST_TITLE)

    def commit_message(self, given: str | None, paths: Sequence[str], *, is_first: bool) -> str:
        others = f" and {plural(len(paths) - 1, 'other file')}" if len(paths) > 1 else ""
        message = given or (is_first and self._headline) or f"Update {shorten(paths[0], 50)}{others}"
        return self.discreet(message).strip()

    def with_trailer(self, message: str) -> str:
        return f"{message}\n\n{self._trailer}".rstrip() + "\n"

    def blocks(self, subjects: Sequence[str], tree: str | None = None) -> Blocks:
        """`tree` is what was pushed."""
        return Blocks(self._about(subjects), self._links(), self._depends_on(), self._evidence(tree))

    def _evidence(self, tree: str | None) -> str:
        """It names no upstream, and no test or file that the reader could not see in this repo."""
        verdicts = (one for one in reversed(self.session.every(Verified)) if one.repo == self.reader.name)
        found = next((one for one in verdicts if one.trees.get(one.repo) == tree), None)
        if found is None or not (found.steps or found.broken_uses):
            return ""
        lines = [str(step) for step in found.steps[:_MOST_STEPS]]
        lines += [f"Known failure: {test}" for test in found.known_failures[:_MOST_STEPS]]
        # Only a private repo may show the files of one outside the session, whose visibility is not known.
        unseen = self.hidden | set(found.outside_callers if self.reader.visibility != "private" else ())
        uses = [use for use in found.broken_uses if use.repo not in unseen]
        unchecked = [one for one in found.unchecked if one.path.partition(":")[0] not in unseen]
        lines += [f"Broken: {use}" for use in uses[:_MOST_STEPS]]
        if hidden := len(found.broken_uses) - len(uses):
            lines.append(f"Broken: {plural(hidden, 'line')} in other repos")
        lines += [f"Not run: {one.path} ({one.reason})" for one in unchecked[:_MOST_STEPS]]
        if hidden := len(found.unchecked) - len(unchecked):
            lines.append(f"Not run: {plural(hidden, 'use')} in other repos")
        heading = f"### `poly verify`: {self._phrase(found.verdict, 30)}"
        return "\n".join([heading, *(f"- {self._phrase(line, 200)}" for line in lines)])

    @property
    def _description(self) -> list[str]:
        """Every repo gets the same one, so its "Fixes #12" would close a different issue in each."""
        texts = list(filter(None, (*self._intent, self.session.summary))) if self.has_details else []
        return [_CLOSING.sub(r"\1`\2`", text) for text in texts] if len(self.session.writable_repos) > 1 else texts

    @property
    def _intent(self) -> list[str | None]:
        intent, recipe = self.session.intent, self.session.latest(RolloutStarted)
        if not (recipe and recipe.bump):
            return [intent]
        older = f"Its lockfiles still hold {recipe.bump.package} {listed(self.still_locked)}."
        remaining = [older] if self.still_locked else []
        if not self.locked_instead:
            return [intent, *remaining]
        versions = listed(self.locked_instead)
        return [
            f"Update {recipe.bump.package} to {versions}" if intent == recipe.title else intent,
            f"The rollout asked for {recipe.bump}, and the package manager locked {versions}.",
            *remaining,
        ]

    @property
    def _headline(self) -> str:
        text = next(iter(self._description), "").strip()
        first_sentence = re.split(r"(?<=\w\w\w)\.\s|\n", text, maxsplit=1)[0]
        return shorten(self.discreet(first_sentence.removesuffix(".")), _LONGEST_TITLE)

    @property
    def _trailer(self) -> str:
        return f"Poly-Session: {self.session.id}" if self.has_details else ""

    def _about(self, subjects: Sequence[str]) -> str:
        steps = [step for step in self.session.plan.steps if step.repo == self.reader.name and self.has_details]
        part = [f"- [{'x' if step.done else ' '}] {self._phrase(step.text, 300)}" for step in steps[:_MOST_STEPS]]
        if len(steps) > _MOST_STEPS:
            part.append(f"- and {plural(len(steps) - _MOST_STEPS, 'more step')}")
        part += [f"- {self._phrase(subject, 200)}" for subject in subjects[:_MOST_COMMITS]]
        if len(subjects) > _MOST_COMMITS:
            part.append(f"- and {plural(len(subjects) - _MOST_COMMITS, 'more commit')}")
        paragraphs = [_fitted(self.discreet(text)) for text in self._description]
        return "\n\n".join([*paragraphs, *(["### In this repo\n" + "\n".join(part)] if part else [])])

    def _phrase(self, text: str, width: int) -> str:
        return as_phrase(shorten(self.discreet(text), width))

    def _links(self) -> str:
        shown = {one.name: one for one in self.siblings if one.has_change and self._may_name(one)}
        if self.session.latest(RolloutStarted):  # A forge notes each link on the pull request that it leads to.
            related = {self.reader.name, *self.order.above(self.reader.name)}
            shown = {name: one for name, one in shown.items() if name in related}
        waves = self.order.over(list(shown)[:_MOST_SIBLINGS]).waves if len(shown) > 1 else []
        lines = [f"{n}. {', '.join(self._link(shown[name]) for name in wave)}" for n, wave in enumerate(waves, start=1)]
        pairs = (one for one in recorded_pairs(self.session) if {one.provider, one.consumer} <= shown.keys())
        deploying = [
            f"- {self._phrase(str(one), 300)}" for one in pairs if self.reader.name in (one.provider, one.consumer)
        ]
        link = self.link if self.link and self.reader.visibility == "private" else self.session.id
        resume = f"Continue this work with `poly resume {shlex.quote(link)}`." if self.has_details else ""
        parts = {"### Landing order": lines, "### Order of deployment": deploying}
        sections = ["\n".join([heading, *items]) for heading, items in parts.items() if items]
        return "\n\n".join(filter(None, (*sections, resume, self._trailer)))

    def _link(self, sibling: Sibling) -> str:
        if sibling.name == self.reader.name:
            return f"**{as_phrase(sibling.name)} (this one)**"
        if sibling.url:
            return f"[{as_phrase(sibling.name)}]({sibling.url})"
        return as_phrase(f"{sibling.name} ({f'branch `{sibling.branch}`' if sibling.branch else 'not opened yet'})")

    def _depends_on(self) -> str:
        linkable = {one.name: one.url for one in self.siblings if one.url and self._may_name(one)}
        return "\n".join(
            f"Depends-On: {linkable[name]}" for name in self.order.lands_before(self.reader.name, linkable)
        )

    def _may_name(self, sibling: Sibling) -> bool:
        reader = self.reader
        same_audience = (sibling.visibility, sibling.host) == (reader.visibility, reader.host)
        return reader.visibility == "private" or sibling.visibility == "public" or same_audience

    @property
    def hidden(self) -> set[str]:
        """The session's repos that the reader's readers cannot see."""
        return {one.name for one in self.siblings if not self._may_name(one)}

    @cached_property
    def _hidden_names(self) -> re.Pattern[str] | None:
        hidden = self.hidden
        spellings = sorted(hidden | {name.rpartition("/")[2] for name in hidden}, key=len, reverse=True)
        either = "|".join(map(re.escape, spellings))
        return re.compile(rf"(?<![\w-])(?:{either})(?![\w-])", re.IGNORECASE) if hidden else None


def _fitted(text: str) -> str:
    """A forge refuses a description that is too long."""
    shown = as_written(text[:_LONGEST_TEXT])
    return (
        shown
        if max(len(text), len(shown)) <= _LONGEST_TEXT
        else _fitted(text[: min(len(text), _LONGEST_TEXT) * 3 // 4] + " …")
    )


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "-", f"-{name.lower()}-")


def is_named_in(repo: str, text: str) -> bool:
    """With its owner. A bare name such as `api` is also a word."""
    return "/" in repo and bool(re.search(rf"(?<![\w-]){re.escape(repo)}(?![\w-])", text, re.IGNORECASE))
