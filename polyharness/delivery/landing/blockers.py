"""Why a repo does not go on, and for how long waiting may help."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from polyharness.base.errors import PolyError
from polyharness.delivery.work import Work
from polyharness.forges import ForgeError

AGAIN = "Run `poly land` again to continue."
SETTLING_SECONDS = 120
"""For a forge to notice a push, and for its CI to report a first check."""
_OUTAGE_SECONDS = 300


@dataclass(frozen=True)
class Blocker:
    state: Literal["pending", "failed"]
    reason: str
    next_step: str | None = None
    patience: float = 0
    """In seconds."""
    conflicts: bool = False
    accepting: tuple[str, ...] = ()
    """The repos to accept in order to land in spite of it."""
    allowing_cycle: bool = False

    @property
    def is_firm(self) -> bool:
        """No option of `poly land` gets past it."""
        return not (self.accepting or self.allowing_cycle)


def together(blockers: Iterable[Blocker | None]) -> Blocker | None:
    """All that stands in one repo's way, told as one."""
    found: dict[str, Blocker] = {}
    for blocker in filter(None, blockers):
        if not any(blocker.reason.rstrip(".") in told for told in found):
            found[blocker.reason] = blocker
    if len(found) < 2:
        return next(iter(found.values()), None)
    each = list(found.values())
    is_firm = any(one.is_firm for one in each)
    return Blocker(
        held_state(found),
        ". Also, ".join(reason.rstrip(".") for reason in found),
        " Also: ".join(dict.fromkeys(one.next_step for one in each if one.next_step)) or None,
        min(one.patience for one in each),
        any(one.conflicts for one in each),
        () if is_firm else tuple(name for one in each for name in one.accepting),
        not is_firm and any(one.allowing_cycle for one in each),
    )


class BlockedError(PolyError):
    def __init__(self, blockers: Mapping[str, Blocker]) -> None:
        super().__init__("; ".join(f"{repo}: {blocker.reason}" for repo, blocker in blockers.items()))
        self.blockers = blockers


class MergeConflictError(PolyError):
    def __init__(self, work: Work, base: str) -> None:
        super().__init__(
            f"it conflicts with {base}",
            hint="Have its agent resolve the conflict with `poly land --resolve`. Or run `git pull --no-rebase "
            f"{work.git.remote()} {base}` in {work.checkout}, resolve and commit, and run `poly update`, `poly "
            "verify` and `poly pr`.",
        )


def hold_for(error: PolyError) -> Blocker:
    if isinstance(error, ForgeError) and error.passing:
        return Blocker("pending", error.message, error.hint, _OUTAGE_SECONDS)
    return Blocker("failed", error.message, error.hint, conflicts=isinstance(error, MergeConflictError))


def held_state(blockers: Mapping[str, Blocker]) -> Literal["pending", "failed"]:
    return "failed" if any(blocker.state == "failed" for blocker in blockers.values()) else "pending"


def stop_for(blockers: Mapping[str, Blocker | None]) -> None:
    if found := {name: blocker for name, blocker in blockers.items() if blocker}:
        raise BlockedError(found)


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except BlockedError:
        raise
    except PolyError as error:
        raise BlockedError({name: hold_for(error)}) from error
