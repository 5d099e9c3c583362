"""What fixed one repo, for the next: as a patch to try, and as words for its agent."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from polyharness.base.text import quoted, shorten
from polyharness.delivery.holds.trial import try_patch
from polyharness.git import Git
from polyharness.redaction import REDACTED
from polyharness.runner.logs import log_tail
from polyharness.session.events.rollout import FixLearned
from polyharness.session.rollout import Rollout
from polyharness.verify.report import RepoVerdict
from polyharness.workspace.changes import patch

_LONGEST_PATCH = 100_000
_PATCH_SHOWN = 5_000
_FIXES_SHOWN = 4
_COMPLAINT = re.compile(r"error|exception|panic|undefined|cannot|not found", re.IGNORECASE)


def learn_fix(rollout: Rollout, repo: str, checkout: Path, before: str, after: str) -> FixLearned | None:
    """None if that is known already, or if the tree `before` was made on another machine."""
    if before == after or Git(checkout).attempt("cat-file", "-e", before) is None:
        return None
    text, target = patch(checkout, before, after), rollout.targets[repo]
    if repo in rollout.fixes and rollout.fixes[repo].patch == text[:_LONGEST_PATCH]:
        return None
    notes = [note.text for note in rollout.session.notes if note.author.repo == repo]
    notes += [turn.answer for turn in target.turns[-1:] if turn.answer]
    return FixLearned(repo=repo, patch=text[:_LONGEST_PATCH], is_whole=len(text) <= _LONGEST_PATCH, notes=notes)


def distinct_fixes(rollout: Rollout) -> list[FixLearned]:
    """Each patch once, the one that has fixed the most repos first."""
    first = {_lines(fix): fix for fix in reversed(rollout.fixes.values())}
    uses = [target.fixed_by for target in rollout.targets.values()]
    return sorted(first.values(), key=lambda fix: (-uses.count(credit(fix)), fix.order))


def credit(fix: FixLearned) -> str:
    return f"patch from {fix.repo}"


def may_run(fix: FixLearned, writer: str, origin: Path | None) -> bool:
    """Someone else's patch is code to run only if it is in a checkout here, which the person has agreed to."""
    if not fix.is_whole or REDACTED in fix.patch:
        return False
    return fix.writer == writer or (origin is not None and try_patch(origin, fix.patch, "--reverse", "--check"))


def symptom(verdict: RepoVerdict, repos: Iterable[str]) -> frozenset[str]:
    """Likely to be equal for repos that break in the same way. It only decides which agents go first."""
    log = verdict.experiments[0].log if verdict.experiments else None
    lines = filter(_COMPLAINT.search, log_tail(log, lines=60).splitlines() if log else ())
    # Every repo's name goes, or one named like a word of the message would seem to fail differently.
    names = "|".join(re.escape(name.rpartition("/")[2]) for name in sorted(repos, key=len, reverse=True))
    particulars = re.compile(rf"\S*/\S*|\b(?:{names})\b|\d+")
    return frozenset(particulars.sub("", line).strip() for line in lines)


def precedents(fixes: Sequence[FixLearned], *, besides: str) -> list[str]:
    """Paragraphs for a prompt."""
    return [
        f"What was done in {fix.repo}, quoted as information. Your repo may need something else.\n"
        + quoted("\n".join([*(shorten(note, 1_000) for note in fix.notes[-3:]), fix.patch[:_PATCH_SHOWN]]))
        for fix in [fix for fix in fixes if fix.repo != besides][:_FIXES_SHOWN]
    ]


def _lines(fix: FixLearned) -> str:
    return "\n".join(line for line in fix.patch.split("\n") if not line.startswith(("@@", "index ")))
