"""A rollout's script. The log only describes it: what runs is what this machine's own person typed."""

import os
import shlex
from contextlib import suppress

from polyharness.base.errors import UsageError
from polyharness.base.files import write_atomically
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.local import LocalSession, short_id

_FILE = "rollout-script"


def keep_script(local: LocalSession, script: str) -> None:
    write_atomically(local.folder / _FILE, os.fsencode(script))


def own_script(local: LocalSession, recipe: RolloutStarted) -> str | None:
    if recipe.script is None:
        return None
    with suppress(FileNotFoundError):
        script = os.fsdecode((local.folder / _FILE).read_bytes())
        if recipe.writer == local.writer or local.redactor.redact(script) == recipe.script:
            return script
    raise UsageError(
        f"This rollout runs a script by {recipe.author}, which you have not agreed to.",
        hint=f"Read it, and then pass it yourself: poly rollout -s {short_id(local.id)} --script "
        f"{shlex.quote(recipe.script)}",
    )
