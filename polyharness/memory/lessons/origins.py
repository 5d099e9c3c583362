"""Whose work a lesson carries: that of the repos which it names, and of the session that it was learned in."""

from collections.abc import Iterable

from polyharness.base.home import Home
from polyharness.config import Config
from polyharness.config.patterns import NamedRepo
from polyharness.handoff.binding import agreed_for_session, repos_named, store_for
from polyharness.handoff.share_state import read_share_state
from polyharness.memory.lessons.records import LessonRecord
from polyharness.repos.known import with_addresses
from polyharness.session.lookup import local_session
from polyharness.stores import Location
from polyharness.stores.admission import Admission
from polyharness.stores.agreements import identity_of
from polyharness.stores.configured import default_store, required_store


def repos_behind(home: Home, location: Location, records: Iterable[LessonRecord]) -> list[NamedRepo]:
    """Less those that may go to `location` with the record's session in any case."""
    repos = []
    for record in records:
        own, settled = [], []
        if record.session and (local := local_session(home, record.session)).folder.exists():
            own = repos_named(session := local.state())
            settled = agreed_for_session(local, session, location)
        named = with_addresses(home, record.finding.repos if record.finding else (), among=own)
        repos += [repo for some in (own, *named.values()) for repo in some if identity_of(repo) not in settled]
    return list(dict.fromkeys(repos))


def meant_for(home: Home, config: Config, record: LessonRecord) -> Location | None:
    """The store of its session, or else of its repos. None for one that has neither."""
    if record.session:
        return store_for(config, local := local_session(home, record.session), local.state())
    named = with_addresses(home, record.finding.repos if record.finding else ())
    repos = [repo for some in named.values() for repo in some]
    return (required_store(config, repos) or default_store(config)) if repos else None


def may_go(admission: Admission, record: LessonRecord) -> bool:
    """With no further word from the person. Of a session that is no longer here, nobody can tell what it held."""
    if record.session:
        local = local_session(admission.home, record.session)
        if not local.folder.exists() or read_share_state(local).private:
            return False
    return all(map(admission.is_agreed, repos_behind(admission.home, admission.location, [record])))
