"""Opening a file in the person's editor."""

import os
import shlex
import subprocess
from pathlib import Path


def name() -> str:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"


def edit(path: Path) -> bool:
    """Whether the editor ended without an error."""
    return subprocess.run(f"{name()} {shlex.quote(str(path))}", shell=True).returncode == 0
