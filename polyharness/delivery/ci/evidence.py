"""The verdicts of `poly verify` that hold for what was pushed."""

from collections.abc import Mapping

from polyharness.base.parallel import for_each
from polyharness.delivery.ci.judging import Evidence
from polyharness.delivery.ci.reading import Reading
from polyharness.delivery.work import Work
from polyharness.session.events.delivery import ChecksExplained
from polyharness.session.events.verification import Verified
from polyharness.session.rollout import held_back
from polyharness.session.state import Session
from polyharness.session.verdicts import latest_verdicts, verdict_for


def evidence_for(session: Session, work: Mapping[str, Work], readings: Mapping[str, Reading]) -> dict[str, Evidence]:
    if session.latest(Verified) is None:
        return {}
    knowable = [name for name in work if work[name].checkout or readings[name].has_change]
    read = for_each(knowable, lambda name: _tree(work[name], readings[name]))
    trees = {name: tree if isinstance(tree, str) else "unknown" for name, tree in read.items()}
    # What a rollout holds back is not committed, and will not land. It counts as it was when it was tested.
    latest = latest_verdicts(session)
    trees |= {
        name: latest[name].trees.get(name, "unknown") for name in held_back(session) & latest.keys() & trees.keys()
    }
    verdicts = filter(None, (verdict_for(session, name, trees) for name in work))
    heads = {name: reading.pull.head_sha for name, reading in readings.items() if reading.pull}
    trials = {event.repo: event for event in session.every(ChecksExplained) if heads.get(event.repo) == event.head_sha}
    return {verdict.repo: _evidence(verdict, session, trials.get(verdict.repo)) for verdict in verdicts}


def _tree(work: Work, reading: Reading) -> str | None:
    commit = reading.pull.head_sha if reading.pull and reading.pull.state == "open" else "HEAD"
    if work.checkout:
        return work.git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{tree}}")
    record = work.record
    return record.tree if record and reading.pull and reading.pull.head_sha == record.head_sha else None


def _evidence(verdict: Verified, session: Session, trial: ChecksExplained | None) -> Evidence:
    """A consumer that passes only by having adapted has no complaint, once the break is declared."""
    declared = session.plan.breaking if verdict.verdict == "pass" else []
    return Evidence(verdict.verdict, [owner for owner in verdict.owners if owner not in declared], trial)
