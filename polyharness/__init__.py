"""The open harness around any coding agent for changes that span many repositories.

Only the names in `__all__` are public.
"""

from typing import TYPE_CHECKING

from polyharness._version import __version__
from polyharness.base.errors import PolyError

__all__ = ["PolyError", "__version__", "affected", "graph", "index", "new", "resume", "run", "share", "show"]

if TYPE_CHECKING:
    from polyharness.api import affected, graph, index, new, resume, run, share, show
else:

    def __getattr__(name: str) -> object:
        # Every command imports this package, so the API is loaded only when it is used.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from polyharness import api

        return getattr(api, name)
