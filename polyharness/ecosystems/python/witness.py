"""Runs inside the Python processes of a test run, as their `sitecustomize`, and reports where modules came from.

It is copied out and must work alone, on Python 3.6 or newer.
"""

import atexit
import os
import sys

_RUNNERS = ("_pytest.main", "unittest.main", "nose2", "twisted.trial.runner")
# These start the real tests somewhere else, and may import the upstream for their own ends.
_LAUNCHERS = {"tox", "nox", "hatch", "pdm", "poetry", "pipenv", "pip"}


def _origin(name: str) -> "str | None":
    from importlib.util import find_spec

    try:
        spec = find_spec(name)
    except (ImportError, ValueError, AttributeError):
        return None
    return spec.origin if spec else None


def _report() -> None:
    import json
    from pathlib import Path

    folder = Path(__file__).parent
    main = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "")
    program = main.partition(".")[0] or Path((sys.argv or [""])[0]).stem
    if program in _LAUNCHERS:
        return
    is_runner = any(name in sys.modules for name in _RUNNERS)
    watched = (folder / "modules").read_text(encoding="utf-8").split()
    loaded = {name: getattr(sys.modules[name], "__file__", None) for name in watched if name in sys.modules}
    # An import that raised leaves no module behind.
    may_have_tried = is_runner or hasattr(sys, "last_value")
    found = {name: _origin(name) for name in watched if name not in loaded} if may_have_tried else {}
    report = json.dumps({"runner": is_runner, "loaded": loaded, "found": found, "prefix": sys.prefix})
    (folder / f"{os.getpid()}.json").write_text(report, encoding="utf-8")


def _hand_over() -> None:
    """Run the `sitecustomize` that this one hides."""
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    here = __file__.rpartition(os.sep)[0]
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    atexit.register(_report)
    _hand_over()
