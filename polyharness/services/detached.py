"""Services that outlast the command or the tool call that started them. Run as a module, this holds them."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.interrupts import stop_when_asked
from polyharness.base.job import Job, current_job
from polyharness.services.errors import ServiceError
from polyharness.services.record import Running
from polyharness.services.up import logs_of, up, watch
from polyharness.session.local import LocalSession
from polyharness.session.lookup import find_session


def up_detached(local: LocalSession, names: Sequence[str] = ()) -> Running:
    """Returns once they are ready. Those that are running already are left as they are."""
    wanted = logs_of(local, names).keys()
    while (running := Running.of(local)) and not running.services:
        current_job().pause(0.2)
    if running and (lacking := wanted - {one.name for one in running.services}):
        message = f"This session's services are running without {', '.join(sorted(lacking))}."
        raise PolyError(message, hint="Stop them with `poly up --stop`, and start them again.")
    return running or _start(local, names)


def _start(local: LocalSession, names: Sequence[str]) -> Running:
    home = local.home
    command = [sys.executable, "-P", "-m", __name__, *map(str, (home.config_file, home.data, home.cache)), local.id]
    holder = subprocess.Popen(
        [*command, *names], stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, cwd="/", start_new_session=True
    )
    assert holder.stdout
    try:
        with current_job().on_cancel(holder.terminate), holder.stdout:
            failure = holder.stdout.read()
    except BaseException:
        holder.terminate()
        raise
    if running := None if failure else Running.of(local):
        holder.returncode = 0  # It is not waited for.
        return running
    holder.wait()
    message, hint = (
        json.loads(failure) if failure else ("The services exited immediately.", "Run `poly up` to see why.")
    )
    raise PolyError(message, hint=hint)


def _hold(config_file: str, data: str, cache: str, session: str, *names: str) -> None:
    """It closes stdout once they are ready, or writes the failure there."""
    stop_when_asked()
    try:
        local = find_session(Home(Path(config_file), Path(data), Path(cache)), session)
        with suppress(KeyboardInterrupt), Job().running(), up(local, names, detached=True) as (_, stack):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            watch(stack)
    except PolyError as error:
        said = f" The end of its log:\n{error.said}" if isinstance(error, ServiceError) else ""
        json.dump([error.message + said, error.hint], sys.stdout)


if __name__ == "__main__":
    _hold(*sys.argv[1:])
