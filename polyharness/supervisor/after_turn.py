"""What follows each turn: links to the changed repo, a checkpoint, and in time publishing."""

import asyncio
import logging
from collections.abc import Callable

from polyharness.base.errors import PolyError
from polyharness.base.parallel import successes
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.publish import Published, publish_if_due
from polyharness.linking.links import refresh_links
from polyharness.supervisor.address import log_file
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.turns import LiveTurn

_PUBLISH_SECONDS = 3
logger = logging.getLogger(__name__)


class AfterTurn:
    """A failure here is told to the person, and ends no turn."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._worked_in: set[str | None] = set()
        self._busy = asyncio.Lock()
        self._publishing = asyncio.Lock()
        self._told: dict[str, str] = {}

    async def after(self, turn: LiveTurn) -> None:
        """Turns that end while another's round runs share the next one."""
        self._worked_in.add(turn.repo)
        async with self._busy:
            repos, self._worked_in = self._worked_in, set()
            if repos:
                await self._attempt("Linking the repos", lambda: self._relink(repos))
                await self._attempt("The checkpoint", self._take_checkpoint)

    async def keep_publishing(self) -> None:
        """`publish_if_due` sets the pace."""
        while True:
            await asyncio.sleep(_PUBLISH_SECONDS)
            async with self._publishing:
                await self._publish(final=False)

    async def publish_on_exit(self) -> None:
        async with self._publishing:
            await self._publish(final=True)

    async def _publish(self, *, final: bool) -> None:
        news: list[str] = []
        published = await self._attempt("Publishing", lambda: publish_if_due(self._live.local, final, news.append))
        for text in news:
            self._live.notify(text)
        match published:
            case PolyError() as error:
                self._tell_once("store", f"Publishing failed, and will be tried again: {error}")
            case Published(withheld=withheld):
                paths = ", ".join(f"{one.repo}/{one.path} ({one.reason})" for one in withheld)
                self._tell_once("store", paths and f"Not published: {paths}. `poly share --include` overrides that.")

    def _take_checkpoint(self) -> None:
        for repo, error in take_checkpoint(self._live.local).failures.items():
            raise PolyError(f"{repo}: {error.message}", hint=error.hint)

    def _relink(self, repos: set[str | None]) -> None:
        changed = [repo.name for repo in self._live.session.writable_repos if repos & {None, repo.name}]
        successes(refresh_links(self._live.local, *changed))

    async def _attempt(self, what: str, work: Callable[[], object]) -> object:
        result, complaint = None, ""
        try:
            result = await asyncio.to_thread(work)
        except (PolyError, OSError) as error:
            complaint = f"{what} failed: {error} {getattr(error, 'hint', None) or ''}".strip()
        except Exception as error:
            logger.exception("%s failed", what)
            complaint = f"{what} failed: {error!r}. See {log_file(self._live.local)}."
        self._tell_once(what, complaint)
        return result

    def _tell_once(self, subject: str, text: str) -> None:
        if text and text != self._told.get(subject):
            self._live.notify(text)
        self._told[subject] = text
