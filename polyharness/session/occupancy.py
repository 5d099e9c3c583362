"""Who is using a workspace, so that no command deletes or moves a checkout under another.

Two locks keep four kinds of use apart. Both are freed by the system when their holder dies.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from polyharness.base.files import locked
from polyharness.base.home import Cached
from polyharness.base.job import current_job
from polyharness.session.local import LocalSession

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Operation = Callable[Concatenate[LocalSession, Arguments], Result]


def workspace_in_use(local: LocalSession) -> AbstractContextManager[None]:
    """It is not deleted meanwhile. A person's own program can run under this, since it holds up no other command."""
    return locked(_lock_file(local, "workspace"), shared=True)


def workspace_alone(local: LocalSession, *, seconds: float) -> AbstractContextManager[None]:
    """For deleting it. Raises BusyError if it is still in use after `seconds`."""
    return locked(_lock_file(local, "workspace"), seconds=seconds)


@contextmanager
def checkouts_moving(local: LocalSession) -> Iterator[None]:
    """For rebasing, replacing or deleting checkouts. It waits for all who need them to hold still."""
    with workspace_in_use(local), locked(_lock_file(local, "checkouts")):
        yield


def needs_still_checkouts(operation: Operation[Arguments, Result]) -> Operation[Arguments, Result]:
    """Any number of these operations run side by side, or one inside another. Each is part of a job."""

    @wraps(operation)
    def guarded(local: LocalSession, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with current_job().running(), workspace_in_use(local), locked(_lock_file(local, "checkouts"), shared=True):
            return operation(local, *arguments, **options)

    return guarded


def _lock_file(local: LocalSession, name: str) -> Path:
    return local.home.cached(Cached.LOCKS) / f"{name}-{local.id}.lock"
