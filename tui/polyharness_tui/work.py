"""Operations block, so each runs in a thread while the screen stays alive."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home
from polyharness.base.job import Job
from polyharness.base.parallel import in_daemon_thread

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LOOK_AGAIN_SECONDS = 0.1


class StoppedError(PolyError):
    def __init__(self) -> None:
        super().__init__("Stopped.", hint="Do it again to finish.")


class GivingWay(Job):
    """Work that nobody waits for. It stands still while the person types, since all threads share one interpreter."""

    def __init__(self, is_typing: Callable[[], bool]) -> None:
        super().__init__()
        self._is_typing = is_typing

    def pause(self, seconds: float = 0) -> None:
        super().pause(seconds)
        while self._is_typing():
            super().pause(_LOOK_AGAIN_SECONDS)


async def in_thread(work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    """Unlike `asyncio.to_thread`, this never holds up quitting."""

    def run() -> Result:
        try:
            return Job().doing(work)(*args, **kwargs)
        except KeyboardInterrupt:  # How operations wind down.
            raise StoppedError from None

    return await asyncio.wrap_future(in_daemon_thread(run))


def threaded(work: Callable[[str], Result]) -> Callable[[str], Awaitable[Result]]:
    return lambda text: in_thread(work, text)


def explain(home: Home, error: Exception) -> PolyError:
    """Any failure as a message with a next step. The traceback of a bug goes to a file."""
    if isinstance(error, PolyError):
        return error
    if isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
        return PolyError(message, hint="Fix that and try again.")
    log = home.cached(Cached.APP_ERROR)
    with suppress(OSError):
        write_atomically(log, "".join(traceback.format_exception(error)).encode(errors="replace"))
    return PolyError(f"poly itself failed: {error!r}", hint=f"Nothing is lost. Please report it, with {log}.")
