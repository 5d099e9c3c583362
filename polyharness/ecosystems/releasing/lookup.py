"""Asking a registry for a release, and telling "it is not there" from "I could not find out"."""

import re
import time

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.releasing.base import Requirement
from polyharness.ecosystems.releasing.registry import RELEASING
from polyharness.ecosystems.releasing.versions import is_stable, is_version
from polyharness.runner.logs import last_words
from polyharness.runner.running import CommandError, Runner

_PAUSES = (0.5, 2.0)
"""Seconds before each further try. The tools also retry by themselves."""
_REFUSAL = re.compile("Unauthorized|Forbidden|Authorization error")


def find_release(use: Requirement, version: str | None, runner: Runner, *, patient: bool) -> str | None:
    pauses = list(_PAUSES if patient else ())
    while True:
        try:
            return _find_once(use, version, runner)
        except CommandError as error:
            if not pauses:
                said = last_words(runner.redactor.redact(error.said), lines=12)
                raise PolyError(
                    f"poly cannot look up {use.row.package}: {error.message}\n{said}",
                    hint=f"Check that tool's registry and credentials, and try again. The whole log is {runner.log}.",
                ) from error
        time.sleep(pauses.pop(0))


def _find_once(use: Requirement, version: str | None, runner: Runner) -> str | None:
    releasing = RELEASING[use.row.ecosystem]
    try:
        found = releasing.find(use, version, runner)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CommandError("its package tool gave an answer of an unknown form.", said=str(error)) from error
    except CommandError as error:
        if not releasing.absence.search(error.said):
            raise
        # A registry also says "not found" of a private package to someone who is not signed in. Then it shows no
        # version at all, not even of a package that is known to have one.
        if _has_a_release(use) or _REFUSAL.search(error.said):
            if version is None:
                raise
            _find_once(use, None, runner)
        return None
    return found if found and is_version(found) else None


def _has_a_release(use: Requirement) -> bool:
    """go.mod can require a version that was never fetched, so for Go only its sums tell."""
    if use.row.ecosystem == "go" and f"{use.row.package} v" not in read_text(use.folder / "go.sum"):
        return False
    return any(map(is_stable, use.row.locked))
