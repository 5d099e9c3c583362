"""The sandbox on macOS: a Seatbelt profile, through `sandbox-exec`. It has not been tried on a Mac."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from polyharness.runner.sandbox.bubblewrap import HandOver
from polyharness.runner.sandbox.view import View

# Of two rules that fit, the later one wins. Names and sizes stay readable, or no path could be followed.
_START = """(version 1)
(allow default)
(deny file-read-data file-read-xattr file-write*)
(allow file-read-data (literal "/"))
(allow file-read* file-write* (subpath "/dev") (regex #"^/private/var/folders/[^/]+/[^/]+/(C/|T/xcrun_db)"))
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
(deny appleevent-send lsopen job-creation signal process-info*)
(allow signal process-info* (target same-sandbox))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.pasteboard.1"))
"""
_RULES = {
    "read": "(allow file-read* {0}) (deny file-write* {0}) (allow network-outbound (remote unix-socket {0}))",
    "write": "(allow file-read* file-write* {0}) (allow network-outbound (remote unix-socket {0}))",
    "hidden": "(deny file-read-data file-read-xattr file-write* {0}) (deny network-outbound (remote unix-socket {0}))",
}


@dataclass(frozen=True)
class Seatbelt:
    program: str

    name: ClassVar[str] = "Seatbelt"
    command: ClassVar[str] = "sandbox-exec"
    can_mount: ClassVar[bool] = False
    how_to_get: ClassVar[str] = "Put /usr/bin on your PATH."

    @classmethod
    def variants(cls, program: str) -> list["Seatbelt"]:
        return [cls(program)]

    @staticmethod
    def how_to_mend() -> str:
        return "It cannot start inside another sandbox, such as an agent's."

    def probe(self) -> list[str]:
        view = View()
        view.show(*map(Path, ("/usr", "/bin", "/System", "/private/var")))
        return [*self._words(view), "/bin/sh", "-c", "! cat /etc/passwd >/dev/null 2>&1 && echo confined"]

    def variables(self, home: Path) -> dict[str, str]:
        """The JVM does not ask HOME."""
        return {"JAVA_TOOL_OPTIONS": f'{os.environ.get("JAVA_TOOL_OPTIONS", "")} "-Duser.home={home}"'.strip()}

    def wrap(self, view: View, home: Path, folder: Path, hand_over: HandOver, *, ends_itself: bool) -> list[str]:
        return self._words(view)

    def _words(self, view: View) -> list[str]:
        """Paths go in as parameters, so that none is read as a part of the profile."""
        rules = view.rules()
        lines = (
            _RULES.get(rule.mode, _RULES["hidden"]).format(f'(subpath (param "P{at}"))')
            for at, rule in enumerate(rules)
        )
        paths = [word for at, rule in enumerate(rules) for word in ("-D", f"P{at}={rule.path}")]
        return [self.program, *paths, "-p", _START + "\n".join(lines), "--"]
