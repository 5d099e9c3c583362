"""One folder for each ecosystem: its files, installing and linking, its test runners' output, and its releases."""

from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.config.repos import RepoSettings


def environment_for(checkout: Path, settings: RepoSettings) -> dict[str, str]:
    """Variables to add for a command or an agent in `checkout`, so that it uses the repo's environment and links."""
    from polyharness.ecosystems.projects import ROOT, find_projects, variables_at

    try:
        return variables_at(checkout, settings, find_projects(checkout, settings), ROOT)
    except PolyError:  # An agent must be able to start in a checkout that is broken.
        return dict(settings.env)
