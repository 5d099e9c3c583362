"""A package manager that is asked for a release may lock a later one, and a rollout must say so."""

from pathlib import Path

from polyharness.ecosystems.bumping import claims_in
from polyharness.ecosystems.indirect import is_later, locked_copies, moved_to
from polyharness.ecosystems.releases import Release
from polyharness.git import Git
from polyharness.repos.checkout_graph import CheckoutTree
from polyharness.repos.git_tree import GitTree
from polyharness.session.events.rollout import Bump


def locked_instead(bump: Bump | None, checkout: Path, base: str) -> list[str]:
    """The versions that the checkout has moved to since `base`, if any of them is later than the bump's."""
    if bump is None:
        return []
    release = Release(bump.ecosystem, bump.package, bump.version)
    after = locked_copies(claims_in(CheckoutTree(checkout), bump.ecosystem), release)
    if not any(is_later(version, release) for _, version in after):
        return []
    with GitTree(Git(checkout), base) as tree:
        versions = moved_to(locked_copies(claims_in(tree, bump.ecosystem), release), after, release)
    return versions if any(is_later(version, release) for version in versions) else []
