"""What lies outside the terminal: the clipboard, and the person's editor."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from polyharness.base.errors import PolyError

_SECONDS = 5
# Each with the variable that shows that its desktop is there.
_COPIERS = (
    ("", "pbcopy"),
    ("WAYLAND_DISPLAY", "wl-copy"),
    ("DISPLAY", "xclip -selection clipboard"),
    ("DISPLAY", "xsel -ib"),
)
_IMAGE_READERS = (
    ("WAYLAND_DISPLAY", "wl-paste --type image/png"),
    ("DISPLAY", "xclip -selection clipboard -target image/png -out"),
    ("", "osascript -e 'the clipboard as «class PNGf»'"),
)


def copy(text: str) -> None:
    """For terminals that ignore the escape sequence for this, as macOS's own does."""
    for words in _at_hand((*_COPIERS, ("TMUX", "tmux load-buffer -w -"))):
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            subprocess.run(words, input=text.encode(), stdout=quiet, stderr=quiet, timeout=_SECONDS, check=True)
            return


def clipboard_image() -> bytes:
    for words in _at_hand(_IMAGE_READERS):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            content = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS).stdout
            if words[0] == "osascript":
                content = bytes.fromhex(content.decode().strip().removeprefix("«data PNGf").removesuffix("»"))
            if content.startswith(b"\x89PNG"):
                return content
    needs = "" if sys.platform == "darwin" else " Reading the clipboard requires wl-paste or xclip."
    raise PolyError("There is no image to paste.", hint=f"Drop an image's file here, or paste its path.{needs}")


def edit(file: Path) -> None:
    """On the terminal, so the app must be suspended."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    if status := subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "sh", file]).returncode:
        raise PolyError(f"{editor} exited with status {status}.", hint="Name your editor in $VISUAL or $EDITOR.")


def _at_hand(programs: Sequence[tuple[str, str]]) -> Iterator[list[str]]:
    commands = (shlex.split(command) for variable, command in programs if not variable or os.environ.get(variable))
    return (words for words in commands if shutil.which(words[0]))
