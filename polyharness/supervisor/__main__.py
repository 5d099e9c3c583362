"""The supervisor process. Its client starts it, with the home's three paths and the session's id."""

import asyncio
import gc
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from polyharness.agents.processes import end_processes, session_mark
from polyharness.base.files import BusyError
from polyharness.base.home import Home
from polyharness.base.job import Job
from polyharness.base.sdk_import import lazy_models
from polyharness.session.local import LocalSession
from polyharness.session.lookup import local_session
from polyharness.supervisor.address import clear_up, supervisor_lock

_LOCK_SECONDS = 2
_THREADS = 64  # They mostly wait, for git or for a process to end. The log must never queue behind them.


class _RedactingFormatter(logging.Formatter):
    """The SDK's complaints quote what an agent sent."""

    def __init__(self, local: LocalSession) -> None:
        super().__init__("%(asctime)s %(message)s")
        self._local = local

    def format(self, record: logging.LogRecord) -> str:
        return self._local.redactor.redact(super().format(record))


async def _supervise(local: LocalSession) -> None:
    with lazy_models():  # Imported only by the winner of the lock, because the ACP SDK is slow to load.
        from polyharness.supervisor.server import Server

    gc.freeze()  # Neither a later collection nor the one at exit need look at them.
    gc.set_threshold(2000)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    await Server(local).run()


def main(config_file: str, data: str, cache: str, session: str) -> None:
    gc.set_threshold(100_000)  # Start-up makes many objects and almost no garbage.
    local = local_session(Home(Path(config_file), Path(data), Path(cache)), session)
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter(local))
    logging.basicConfig(handlers=[handler])
    with Job().running(), ExitStack() as held:  # Every task and thread of the loop inherits the job.
        try:
            held.enter_context(supervisor_lock(local, seconds=_LOCK_SECONDS))
        except BusyError:
            return
        clear_up(local)
        try:
            asyncio.run(_supervise(local))
        finally:
            end_processes(session_mark(local))


if __name__ == "__main__":
    main(*sys.argv[1:])
