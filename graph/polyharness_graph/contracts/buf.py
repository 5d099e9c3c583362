"""Where buf is. It is optional, and an answer depends on whether it is there."""

import shutil
import sysconfig


def buf_program() -> str | None:
    """The one that the extra installed beside poly, or else the user's own."""
    return shutil.which("buf", path=sysconfig.get_path("scripts")) or shutil.which("buf")
