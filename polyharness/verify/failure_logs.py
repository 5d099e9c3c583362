"""Where the latest `poly verify` on this machine left the log of each failure."""

import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.runner.excerpts import cut_to_failure
from polyharness.session.local import LocalSession
from polyharness.verify.report import RepoVerdict
from polyharness.verify.status import experiments_folder

_LINES_READ, _LINES_SHOWN = 2000, 80


def remember_logs(local: LocalSession, verdicts: Sequence[RepoVerdict]) -> None:
    """For each repo, that of its first experiment that did not pass."""
    places = _places(local)
    for verdict in verdicts:
        failed = (one.log for one in verdict.experiments if not one.passed and one.log and verdict.verdict != "pass")
        places[verdict.repo] = str(next(failed, ""))
    write_atomically(_file(local), json.dumps(places))


def failure_logs(local: LocalSession) -> dict[str, str]:
    """By repo, the log, redacted and cut down to its failure."""
    logs = {}
    for repo, place in _places(local).items():
        with suppress(OSError), Path(place).open(errors="replace") as lines:
            logs[repo] = cut_to_failure(local.redactor.redact("".join(deque(lines, maxlen=_LINES_READ))), _LINES_SHOWN)
    return logs


def _places(local: LocalSession) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return {repo: place for repo, place in json.loads(_file(local).read_bytes()).items() if place}
    return {}


def _file(local: LocalSession) -> Path:
    return experiments_folder(local) / "failure-logs.json"
