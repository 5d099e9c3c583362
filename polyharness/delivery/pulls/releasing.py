"""Giving a change what its repo's release tool needs, before it is committed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from polyharness.base.home import Home
from polyharness.delivery.conventional import Convention, level_meant, without_type
from polyharness.delivery.pulls.options import PullOptions
from polyharness.delivery.release_needs import ReleaseNeeds, declared_level
from polyharness.delivery.work import Work
from polyharness.ecosystems.release_tools import Level
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.events.verification import Verified
from polyharness.session.state import Session
from polyharness.workspace.changes import working_tree


@dataclass(frozen=True)
class ProposedRelease:
    session: Session
    work: Work
    options: PullOptions
    needs: ReleaseNeeds

    @classmethod
    def of(cls, home: Home, session: Session, work: Work, options: PullOptions, tip: str) -> list[Self]:
        """One for each release tool, unless there is nothing to propose. `tip` is that of the base branch."""
        head = work.status.head_sha
        if not (work.checkout and work.release_tools and head and (base := work.git.merge_base(head, tip))):
            return []
        if (tree := working_tree(work.checkout)) == work.git.tree_of(base):
            return []
        recipe, uses = session.latest(RolloutStarted), None
        if recipe and (bump := recipe.bump):
            rows = graph_of_checkouts(home, {work.name: work.checkout}, apis=False).consumes
            uses = [row for row in rows if (row.ecosystem, row.package) == (bump.ecosystem, bump.package)]
        needs = (ReleaseNeeds(tool, work.git, base, head, tree, uses) for tool in work.release_tools)
        return [cls(session, work, options, one) for one in needs]

    @cached_property
    def declared(self) -> Level:
        return declared_level(self.session, self.work.name)

    @cached_property
    def level(self) -> Level:
        is_first = not self.needs.messages  # A later message is about its own commit.
        said = (self.options.title, self.options.message if is_first else None, self.session.intent)
        return max(self.needs.level(self.declared, *said), level_meant(self.options.message or "") or Level.NONE)

    @property
    def is_carried(self) -> bool:
        return self.needs.carried() >= self.level

    @property
    def lacks(self) -> str | None:
        """In words, what `poly pr` will add besides a commit of the uncommitted work."""
        tool = self.needs.tool
        if tool.notes:
            levels = self.needs.lacking_note(self.level, self.declared)
            what = ", ".join(f"{package} ({level})" for package, level in (levels or {}).items()) or "no release"
            return None if levels is None else f"a release note for {tool.name}: {what}"
        is_unsaid = not (self.is_carried or self.work.status.uncommitted or tool.goes_by_path)
        is_unsaid = is_unsaid and self.can_be_said(self.options.title or self.session.intent or "Change it")
        return f"an empty commit so that {tool.name} makes a {self.level} release" if is_unsaid else None

    def can_be_said(self, text: str) -> bool:
        return self._convention(self.level).is_heard(text)

    def write_note(self, summary: str) -> str | None:
        assert self.work.checkout
        return self.needs.write_note(
            self.work.checkout, self.session.id, without_type(summary), self.level, self.declared
        )

    def title(self, text: str) -> str:
        """A squash makes it the commit's subject."""
        return text if self.needs.tool.notes else self._convention(self.level).title(text)

    def retitled(self, title: str, own: str) -> str:
        """An open pull request's. A type that a person gave it in place of poly's `own` yields only to the plan."""
        is_theirs = level_meant(title) is not None and title != self._convention(Level.NONE).title(own)
        return (
            self._convention(self.declared).title(title)
            if is_theirs and not self.needs.tool.notes
            else self.title(title)
        )

    def message(self, text: str) -> str:
        """Only one commit declares the level, or the release notes would list the change twice."""
        return (
            text
            if self.needs.tool.notes
            else self._convention(Level.NONE if self.is_carried else self.level).message(text)
        )

    def _convention(self, level: Level) -> Convention:
        return Convention(self.needs.tool, level, "deps" if self.needs.bumped is not None else "")


def verdicts_with_notes(session: Session, trees: Mapping[str, tuple[str, str]]) -> list[Verified]:
    """No test runs a note, so what held for each repo's tree without it holds for the tree with it."""
    carried = {}
    for verdict in session.every(Verified):
        moved = {name: new for name, (old, new) in trees.items() if verdict.trees.get(name) == old}
        if moved and moved.keys() == trees.keys() & verdict.trees.keys():
            carried[verdict.repo] = verdict.model_copy(update={"trees": verdict.trees | moved})
    return list(carried.values())
