"""What a repo's release tool needs of a change, and how much of that the change has."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import decode
from polyharness.delivery.conventional import level_meant, level_read
from polyharness.ecosystems.projects import is_manifest
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.release_tools import Level, ReleaseTool
from polyharness.git import Git
from polyharness.session.events.landing import RevertOpened
from polyharness.session.local import short_id
from polyharness.session.state import Session
from polyharness_graph.model import Consumes

_NOT_SHIPPED = re.compile(
    r"(^|/)(\.[^/]|(tests?|__tests__)/)|^(docs?|e2e|examples?|benchmarks?)/|\.(md|rst)$|[._](test|spec)\.\w+$"
)


def declared_level(session: Session, repo: str) -> Level:
    """By the plan. That of a revert calls every upstream breaking for its verdicts' sake, so its commits decide."""
    if (revert := session.latest(RevertOpened)) and any(repo in wave for wave in revert.waves[1:]):
        return Level.NONE
    plan = session.plan
    return Level.MAJOR if repo in plan.breaking else Level.MINOR if repo in plan.features else Level.NONE


@dataclass(frozen=True)
class ReleaseNeeds:
    """Of the change from the commit `base` to `tree`, which is the commit `head` with any uncommitted work."""

    tool: ReleaseTool
    git: Git
    base: str
    head: str
    tree: str
    bumped: Sequence[Consumes] | None = None
    """If its manifests change only to move some packages: their uses."""

    def level(self, declared: Level, *said: str | None) -> Level:
        """At least what the plan `declared`. `said` are the person's words for the whole change, the surest first."""
        meant = [level_meant(message) for message in self.messages]
        floor = max([declared, *filter(None, meant)])
        if stated := [level for text in said if text and (level := level_meant(text)) is not None]:
            return max(floor, stated[0])
        is_all_said = None not in meant and self.tree == self.git.tree_of(self.head)
        is_all_said &= self.has_notes or not self.tool.notes
        return max(floor, Level.PATCH if self.shipped and not is_all_said else Level.NONE)

    def carried(self, package: str | None = None) -> Level:
        """What the tool will make of the change as it is."""
        if not self.tool.notes:
            return level_read(self.tool, self.messages)
        levels = (level for note in self._notes for name, level in note.items() if package in (None, name))
        return max(levels, default=Level.NONE)

    def write_note(self, checkout: Path, session: str, summary: str, level: Level, declared: Level) -> str | None:
        """Its path, if one was lacking. The change's own notes stand, but for less than the plan `declared`."""
        if (levels := self.lacking_note(level, declared)) is None:
            return None
        assert self.tool.notes
        names = (f"poly-{short_id(session)}{f'-{number}' * (number > 1)}" for number in count(1))
        drafts = (self.tool.notes.note(name, levels, summary) for name in names)
        path, text = next(draft for draft in drafts if not os.path.lexists(checkout / draft[0]))
        if not (checkout / path).resolve().is_relative_to(checkout.resolve()):
            raise PolyError(
                f"{path} would be outside the repo.", hint=f"Write the release note for {self.tool.name} yourself."
            )
        (checkout / path).write_text(text, encoding="utf-8", errors="replace")
        return path

    def lacking_note(self, level: Level, declared: Level) -> dict[str, Level] | None:
        """An empty one says that nothing is to be released, which the tool's check in CI wants to hear."""
        if not (notes := self.tool.notes) or any(notes.is_note(path) for path in self._with_status("D")):
            return None  # It takes a note back, as a revert does, or it is a release itself.
        named = {name for note in self._notes for name in note}
        packages = notes.packages_of(self.shipped or (self._changes if level else ()))
        if self._notes and not self._has_only_our_notes:
            packages, level = [name for name in packages if name in named or not named], declared
        wanted = {name: notes.level_for(name, declared if name in named else level) for name in packages}
        if lacking := {name: one for name, one in wanted.items() if self.carried(name) < one}:
            return lacking
        return {} if not self._notes and notes.packages_of(self._changes) else None

    @property
    def has_notes(self) -> bool:
        return bool(self._note_paths)

    @cached_property
    def messages(self) -> list[str]:
        log = ("log", "-z", "--no-merges", "--no-show-signature", "--format=%B", f"{self.base}..{self.head}", "--")
        return self.git.about(self.base, self.head).fields(*log)

    @cached_property
    def shipped(self) -> Collection[str]:
        """The changed files that its users can notice."""
        lockfiles = [glob for ecosystem in ECOSYSTEMS.values() for glob in ecosystem.lockfiles]
        paths = {path for path in self._changes if not any(map(Path(path).match, lockfiles))}
        if self.bumped is not None and (manifests := set(filter(is_manifest, paths))):
            # The range can stand in a file that is shared, and then its users' manifests have not changed.
            users = {row.manifest for row in self.bumped if row.direct and row.scope not in ("dev", "build")}
            is_shared = not manifests <= {row.manifest for row in self.bumped}
            paths = (paths - manifests) | (users if is_shared else users & manifests)
        return {path for path in paths if (inner := self.tool.within(path)) and not _NOT_SHIPPED.search(inner)}

    @cached_property
    def _changes(self) -> dict[str, list[str]]:
        return self.git.about(self.base, self.tree).changes(self.base, self.tree)

    def _with_status(self, letter: str) -> list[str]:
        return [path for path, about in self._changes.items() if about[4] == letter]

    @cached_property
    def _note_paths(self) -> list[str]:
        notes = self.tool.notes
        return [path for path in (*self._with_status("A"), *self._with_status("M")) if notes and notes.is_note(path)]

    @property
    def _has_only_our_notes(self) -> bool:
        return all(Path(path).name.startswith("poly-") for path in self._note_paths)

    @cached_property
    def _notes(self) -> list[dict[str, Level]]:
        texts = (decode(self.git.read("cat-file", "blob", self._changes[path][3])) for path in self._note_paths)
        return [self.tool.notes.levels_in(text) for text in texts if self.tool.notes]
