"""The repos whose own checks cannot clear them for landing, because their change reaches across a contract."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.contracts.api import impact_of
from polyharness.git import Git
from polyharness.session.state import Session
from polyharness.session.verdicts import latest_verdicts


def contracts_at_stake(home: Home, session: Session, checkouts: Mapping[str, Path]) -> tuple[set[str], set[str]]:
    """The repos that need a verdict, and those of them whose verdict knows other callers than the index now does."""
    trees = {}
    for name, checkout in checkouts.items():
        with suppress(PolyError):  # Its pull request's own reading gives the cause.
            trees[name] = Git(checkout).tree_of("HEAD")  # Only what is committed lands.
    impact, verdicts = impact_of(home, session, checkouts, trees), latest_verdicts(session)
    writable = {repo.name for repo in session.writable_repos}
    # What another machine's index has shown holds here too.
    at_stake = {name for name, one in verdicts.items() if one.outside_callers and one.broken_uses}
    at_stake |= {call.repo for call in impact.unserved}
    outdated = set()
    for change in impact.repos:
        callers = {use.repo for loss in change.losses for use in loss.uses if not use.is_unlikely}
        callers |= {call.repo for call in change.calls if call.concern and not call.is_doubtful}
        if callers := callers.union(*change.unsearched.values()) - writable:
            at_stake.add(change.repo)
            known = verdicts[change.repo].outside_callers if change.repo in verdicts else {}
            if any(known.get(name) != impact.searched[name] for name in callers):
                outdated.add(change.repo)
    return at_stake, outdated
