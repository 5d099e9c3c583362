"""The open harness around any coding agent for changes that span many repositories."""

from polyharness._version import __version__
from polyharness.errors import PolyError

__all__ = ["PolyError", "__version__"]
