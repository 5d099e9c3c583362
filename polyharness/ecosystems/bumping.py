"""A bump's edits. They are made in memory, at the places that the readers gave, and proven by reading again."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from polyharness.base.errors import PolyError
from polyharness.ecosystems.ranges import floor_of, is_same_line, starts_after, widened_range
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import Release
from polyharness.ecosystems.tags import VersionTag, tag_of
from polyharness_graph.claims import Claim, Place
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.editing import EditedTree, MisplacedError
from polyharness_graph.model import Consumes, Repo
from polyharness_graph.reading import Claims, read_claims
from polyharness_graph.tree import Tree

_REPO = Repo("consumer")

TagFinder = Callable[[Claim, VersionTag, Release], str]


def claims_in(tree: Tree, ecosystem: str, earlier: Claims | None = None) -> Claims:
    """`earlier` is a reading of the tree that this one is an edit of."""
    return read_claims(_REPO, tree, ecosystem, earlier.memo if earlier else None)


def in_the_same_style(claim: Claim, old: VersionTag, release: Release) -> str:
    return release.tag or old.prefix + release.version


def is_behind(row: Consumes, version: str, *, raises_floors: bool = False) -> bool:
    """Whether it installs something older, or may. Which tag a git dependency names shows only in its claim."""
    if row.origin != "registry":
        return row.origin == "git"
    rules = rules_for(row.ecosystem, row.dialect)
    if raises_floors and _starts_before(row, version) and (floor_of(row.range or "") or not _admits(row, version)):
        return True
    # What is locked for a peer is only the copy that the project tests with.
    if row.locked and (row.scope != "peer" or _admits(row, version)):
        return any(rules.compare(locked, version) < 0 for locked in row.locked)
    if not requires_exactly(row) and _admits(row, version):
        return False
    return _starts_before(row, version)


def requires_exactly(row: Consumes) -> bool:
    return row.ecosystem in ECOSYSTEMS and ECOSYSTEMS[row.ecosystem].releases.requires_exactly


@dataclass(frozen=True)
class BumpPlan:
    """One release, held against one reading of a repo."""

    before: Claims
    release: Release
    raises_floors: bool = False
    """Whether older versions will no longer do, so that every range has to start at the release."""
    find_tag: TagFinder = in_the_same_style

    @cached_property
    def own(self) -> list[Claim]:
        """The package's claims that name a release: a range in a registry, or a tag in git."""
        return [one for one in self._named if one not in self.kept]

    @cached_property
    def kept(self) -> list[Claim]:
        """Those that the repo keeps on an older version on purpose, beside another entry that the release is for."""
        if self.raises_floors or not self.release.version:
            return []
        variants = (one for one in self._named if one.variant)
        return [one for one in variants if any(self._leaves_it_to(one, other) for other in self._named)]

    @cached_property
    def _named(self) -> list[Claim]:
        named = (one for one in self.before.claims if self._is_about_it(one))
        return [one for one in named if one.row.origin == "registry" or tag_of(one)]

    def _leaves_it_to(self, claim: Claim, other: Claim) -> bool:
        row, version = claim.row, self.release.version
        own, later = floor_of(row.range or "") or "0", floor_of(other.row.range or "")
        if not later or not row.range or not _are_alternatives(claim, other):
            return False
        rules = rules_for(row.ecosystem, row.dialect)
        is_apart = not is_same_line(own, later) if requires_exactly(row) else not _admits(row, later)
        is_nearer = is_same_line(later, version) and not is_same_line(own, version)
        return is_apart and rules.compare(own, later) < 0 and (self._compare(later) <= 0 or is_nearer)

    @cached_property
    def uses(self) -> list[Claim]:
        return [one for one in self.own if one.row.direct and one.kind in ("asks", "generated")]

    @cached_property
    def behind(self) -> list[Claim]:
        """The uses whose range or whose lockfile has to move."""
        return [one for one in self.uses if self._is_behind(one)]

    def is_met(self, claim: Claim) -> bool:
        """Whether it has the release or a later one, at least on some machines."""
        row = claim.row
        has_it = row.origin == "registry" and any(self._compare(one) >= 0 for one in row.locked)
        return (has_it and (claim.kind == "generated" or not self._holds_back(claim))) or not self._is_behind(claim)

    @cached_property
    def after(self) -> Claims:
        """The reading of the edited tree. Raises, with the file and line, if the bump cannot be made."""
        try:
            tree = EditedTree(self.before.tree, self.edits)
        except MisplacedError as error:
            claim = next(one for one in self.own if one.place == error.place)
            raise self._refusal(claim, "it is written with escapes or split into several pieces") from error
        after = claims_in(tree, self.release.ecosystem, self.before) if self.edits else self.before
        self._prove(after)
        return after

    @cached_property
    def edits(self) -> dict[Place, str]:
        asking = [one for one in self.behind if one.kind == "asks" and self._must_move(one)]
        # Some tools want an override to repeat the range word for word.
        moving = {one.row.range for one in asking}
        limits = [one for one in self._limits if self._holds_back(one) or (one.row.range in moving and not tag_of(one))]
        edits: dict[Place, str] = {}
        for claim in (*asking, *limits):
            if claim.obstacle or claim.place is None:
                raise self._refusal(claim, claim.obstacle or "it is not set in a single place in this repo")
            text = self._moved(claim, claim.place)
            # Of several entries that share a text, a peer's promise must not be narrowed for another's sake.
            if text != claim.place.text and (claim.place not in edits or claim.row.scope == "peer"):
                edits[claim.place] = text
        return edits

    @cached_property
    def _limits(self) -> list[Claim]:
        version, rules = self.release.version, rules_for(self.release.ecosystem)
        # One that is tied to a use which stays as it is, is none of this bump's business.
        staying = {one.row.manifest for one in self.uses} - {one.row.manifest for one in self.behind}
        return [
            one
            for one in (self.own if self.behind else ())
            if one.kind == "limits" and one.row.manifest not in staying
            if one.only_for is None or rules.admits(one.only_for, version) is not False
        ]

    def _is_about_it(self, claim: Claim) -> bool:
        return rules_for(self.release.ecosystem).is_same_package(claim.row.package, self.release.package)

    def _pins_older(self, claim: Claim) -> bool:
        return not claim.row.locked and self._holds_back(claim)

    def _is_behind(self, claim: Claim) -> bool:
        row, version = claim.row, self.release.version
        if tag := tag_of(claim):
            return self._compare(tag.version) < 0
        if row.range and starts_after(row.range, version, rules_for(row.ecosystem, row.dialect)):
            return False
        if claim.kind == "generated":  # By its own pin: the file may have other lines, for other machines.
            return is_behind(replace(row, locked=()), version)
        is_held = any(
            one.kind == "limits" and one.row.manifest == row.manifest and not one.only_for and self._pins_older(one)
            for one in self.own
        )
        return is_behind(row, version, raises_floors=self.raises_floors) or is_held

    def _must_move(self, claim: Claim) -> bool:
        row, version = claim.row, self.release.version
        if row.origin == "git" or not _admits(row, version):
            return True
        if claim.place is None or not floor_of(row.range or "") or not _starts_before(row, version):
            return False
        if requires_exactly(row) or self.raises_floors:
            return True
        return bool(row.locked) and not any(self._is_promise(one) for one in self.uses if one.place == claim.place)

    def _is_promise(self, claim: Claim) -> bool:
        """Whether the range is a library's. Its users have to solve it, so it is narrowed only for a reason."""
        row, folder = claim.row, posixpath.dirname(claim.row.manifest)
        return row.scope == "peer" or any(
            one.manifest == row.manifest or (posixpath.dirname(one.manifest) == folder and row.scope != "dev")
            for one in self.before.products
            if not one.private
        )

    def _holds_back(self, claim: Claim) -> bool:
        row, version = claim.row, self.release.version
        if row.origin == "git":
            return (tag := tag_of(claim)) is not None and self._compare(tag.version) < 0
        if requires_exactly(row):
            return _starts_before(row, version)
        rules = rules_for(row.ecosystem, row.dialect)
        return not _admits(row, version) and not starts_after(row.range or "", version, rules)

    def _moved(self, claim: Claim, place: Place) -> str:
        row, version = claim.row, self.release.version
        if tag := tag_of(claim):
            return self.find_tag(claim, tag, self.release)
        rules, releases = rules_for(row.ecosystem, row.dialect), ECOSYSTEMS[row.ecosystem].releases
        if row.scope == "peer" and claim.kind == "asks" and not self.raises_floors:
            return widened_range(place.text, version, rules)
        # A variable can hold a part of the range, as in `${base}-jre`.
        opening, found, closing = (row.range or "").partition(place.text)
        if not found or not (opening or closing) or rules.admits(place.text, version) is None:
            return releases.moved(place.text, version, rules)
        whole = releases.moved(row.range or "", version, rules)
        if not (whole.startswith(opening) and whole.endswith(closing)):
            raise self._refusal(claim, f"the editable text is only a part of {row.range}")
        return whole.removeprefix(opening).removesuffix(closing)

    def _prove(self, after: Claims) -> None:
        before, version = self.before, self.release.version
        if self.edits and (
            after.products != before.products
            or len(after.claims) != len(before.claims)
            or len(after.problems) > len(before.problems)
        ):
            raise self._refusal(
                next(one for one in self.own if one.place in self.edits), "the edit would also change something else"
            )
        for claim in filter(self._is_stuck_in_git, before.claims):
            raise self._refusal(claim, claim.obstacle or "it names a commit or a branch, not a version tag")
        owed = [one for one in (*self.behind, *self._limits) if one.kind != "generated"]
        for old, new in zip(before.claims, after.claims, strict=True):
            if not self._is_about_it(old):
                self._prove_bystander(old, new)
            elif old.kind == "forbids" and self.behind and not self._compare(old.row.range or ""):
                raise self._refusal(old, f"it excludes {version}")
            elif old.place in self.edits and old.row.range and not tag_of(old) and not _starts_before(old.row, version):
                raise self._refusal(old, f"that would lower {old.row.range}")
            elif (old in owed and self._holds_back(new)) or (old.place in self.edits and not self._arrived(new)):
                written = old.place.text if old.place else old.row.range
                raise self._refusal(old, f"`{written}` cannot be changed to allow {version}")

    def _is_stuck_in_git(self, claim: Claim) -> bool:
        """One that follows a branch, with no lockfile to hold it, gets the release by itself."""
        row = claim.row
        if (row.package, row.origin, claim.kind) != (self.release.package, "git", "asks") or tag_of(claim):
            return False
        if row.locked:
            return all(self._compare(locked) < 0 for locked in row.locked)
        return bool(claim.obstacle or (claim.place and re.fullmatch("[0-9a-f]{7,64}", claim.place.text)))

    def _arrived(self, claim: Claim) -> bool:
        if claim.row.origin == "git":
            return claim.place is not None and claim.place.text in self.edits.values()
        return _admits(claim.row, self.release.version)

    def _prove_bystander(self, old: Claim, new: Claim) -> None:
        if replace(old.row, locked=()) == replace(new.row, locked=()) and old.place not in self.edits:
            return
        rules = rules_for(self.release.ecosystem)
        if old.place not in self.edits or not rules.are_released_together(old.row.package, self.release.package):
            raise self._refusal(old, f"{old.row.package} would be updated with it")

    def _compare(self, version: str) -> int:
        return rules_for(self.release.ecosystem).compare(version.removeprefix("v"), self.release.version)

    def _refusal(self, claim: Claim, reason: str) -> PolyError:
        return refusal(self.release.package, claim, reason)


def refusal(package: str, claim: Claim, reason: str) -> PolyError:
    return PolyError(f"poly cannot update the range of {package} in {claim.where}: {reason}.")


def _are_alternatives(claim: Claim, other: Claim) -> bool:
    """Whether `other` serves the builds or the imports that `claim` does not."""
    if claim.kind != other.kind or other.row.scope == "peer" or {claim.row.origin, other.row.origin} != {"registry"}:
        return False
    if claim.variant == "alias":
        return claim.row.manifest == other.row.manifest
    share_a_file = claim.place is not None and other.place is not None and claim.place.path == other.place.path
    return other.variant == "condition" and (share_a_file or claim.row.manifest == other.row.manifest)


def _admits(row: Consumes, version: str) -> bool:
    if row.range == "":
        return True
    rules = rules_for(row.ecosystem, row.dialect)
    if row.ecosystem in ECOSYSTEMS and row.range in ECOSYSTEMS[row.ecosystem].releases.floating:
        return rules.is_stable(version)
    return row.range is not None and rules.admits(row.range, version) is True


def _starts_before(row: Consumes, version: str) -> bool:
    floors = (floor_of(one) for one in (row.range or "").split("||"))
    rules = rules_for(row.ecosystem, row.dialect)
    return any(floor is None or rules.compare(floor, version) < 0 for floor in floors) or (
        not _admits(row, version) and not starts_after(row.range or "", version, rules)
    )
