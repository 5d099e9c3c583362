"""The process that follows a conversation in an agent's own UI: it logs each turn and takes a checkpoint.

It reads the agent's files and needs no hook in the agent's settings. It is detached, so that the last turn is still
recorded when the terminal closes or the agent kills its MCP servers.
"""

import json
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from polyharness.base.errors import PolyError
from polyharness.base.files import appending
from polyharness.base.home import Home
from polyharness.base.parallel import successes
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.publish import publish_if_due
from polyharness.handoff.share_state import keep_private
from polyharness.linking.links import refresh_links
from polyharness.native.capture import Capture, WantedConversation
from polyharness.session.local import LocalSession
from polyharness.session.lookup import local_session

_POLL_SECONDS = 0.5
_PUBLISHING_SECONDS = 10
_REST_PER_SECOND_OF_READING = 4
_EARLIER_TURNS = "The session contains what you said to your agent before it joined."
# An orphan is out of reach of an agent that kills its descendants. The fork comes before the slow imports.
_RUN_AS_ORPHAN = f"import os, runpy; os.fork() or runpy.run_module({__name__!r}, run_name='__main__')"


class Follower:
    """It follows until `finish` is called or this process ends."""

    def __init__(self, local: LocalSession, wanted: WantedConversation) -> None:
        self._problems = local.folder / "capture.log"
        with appending(self._problems) as problems:
            problems.truncate(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _RUN_AS_ORPHAN, local.id, json.dumps(asdict(wanted))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=problems,
                start_new_session=True,
            )
        self._process.wait()

    def finish(self) -> list[str]:
        """Wait for the last turn, checkpoint and publishing. Returns what went wrong along the way."""
        self._process.communicate()
        return list(dict.fromkeys(self._problems.read_text("utf-8", "replace").splitlines()))


def _follow(local: LocalSession, wanted: WantedConversation) -> None:
    capture = Capture(local, wanted, lambda: keep_private(local, _EARLIER_TURNS))
    rest, final, next_publishing = 0.0, False, 0.0
    while not final:
        final = bool(select.select([sys.stdin], [], [], rest)[0])
        if local.workspace is None:
            return
        began, has_ended = time.process_time(), False
        with _noting_problems("The conversation was not recorded"):
            has_ended = capture.catch_up(final=final)
        # Each look reads the whole conversation, so a long one is looked at less often.
        rest = max(_POLL_SECONDS, (time.process_time() - began) * _REST_PER_SECOND_OF_READING)
        if has_ended or final:
            _after_turn(local)
        if has_ended or final or time.monotonic() > next_publishing:
            _publish(local, final)
            next_publishing = time.monotonic() + _PUBLISHING_SECONDS


def _after_turn(local: LocalSession) -> None:
    with _noting_problems("The checkpoint is not complete"):
        successes(take_checkpoint(local).failures)
    with _noting_problems("The links between the repos are out of date"):
        successes(refresh_links(local, *(repo.name for repo in local.state().writable_repos)))


def _publish(local: LocalSession, final: bool) -> None:
    with _noting_problems("The session was not published"):
        published = publish_if_due(local, final=final, tell=_say)
        if isinstance(published, PolyError):
            raise published
        for kept in published.withheld if published else ():
            _say(f"Not published: {kept.repo}, {kept.path}: {kept.reason}")


def _say(line: str) -> None:
    sys.stderr.write(f"{line}\n")


@contextmanager
def _noting_problems(consequence: str) -> Iterator[None]:
    try:
        yield
    except (PolyError, OSError) as error:
        _say(f"{consequence}: {error}")


if __name__ == "__main__":
    _follow(local_session(Home.from_environment(), sys.argv[1]), WantedConversation(**json.loads(sys.argv[2])))
