"""Running git's hooks without the secret variables.

A hook is a repo's code: an install sets up husky or lefthook, and they run what the repo says. git itself needs the
variables, to sign and to push, so it keeps them, and is pointed at stand-ins that drop them and start the real hooks.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.config.patterns import RepoRef
from polyharness.variables.access import Access
from polyharness.variables.secret import secret_names

# The hook that Git LFS installs runs nothing of the repo's, and uploads with the credentials of the push.
_LFS_HOOK = re.compile(rb'#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ [^\n$`]*; \}\ngit lfs [\w-]+ "\$@"\s*')


@contextmanager
def stand_ins(hooks: list[Path], repo: RepoRef, added: Mapping[str, str], git_folder: Path) -> Iterator[Path]:
    """A folder for `core.hooksPath`. `added` are the variables that poly gives this one git command."""
    access = Access.of(repo.name, load_config(Home.from_environment()).for_repo(repo))
    # The last one carries `core.hooksPath`, which a hook's own git commands must see as it really is.
    withheld = access.withheld() | secret_names(added) | {"GIT_CONFIG_PARAMETERS"}
    # Not in the system's temporary folder: where that allows no programs, git would skip the hooks.
    with TemporaryDirectory(prefix="poly-hooks-", dir=git_folder) as folder:
        for hook in hooks:
            dropped = {"GIT_CONFIG_PARAMETERS"} if _LFS_HOOK.fullmatch(hook.read_bytes()) else withheld
            kept = {"SSH_AUTH_SOCK"} if hook.name == "pre-push" else set()  # One that uploads needs it.
            options = [word for name in sorted(dropped - kept) for word in ("-u", name)]
            command = shlex.join(["env", *options, "/bin/sh", "-c", 'exec "$0" "$@"', str(hook)])
            Path(folder, hook.name).write_bytes(os.fsencode(f'#!/bin/sh\n{command} "$@"{_on_failure(access, hook)}\n'))
            Path(folder, hook.name).chmod(0o700)
        yield Path(folder)


def _on_failure(access: Access, hook: Path) -> str:
    """A hook's output does not pass through poly, so there is no telling whether it is about a variable."""
    withheld, script = access.withheld() - {"SSH_AUTH_SOCK"}, hook.read_bytes()
    # A token that can push is suggested only if the hook names it.
    unasked = {name for name in access.forges_among(withheld) if os.fsencode(name) not in script}
    note = access.explain(withheld, " ".join(withheld - unasked))
    return f" || {{ status=$?; echo {shlex.quote(note)} >&2; exit $status; }}" if note else ""
