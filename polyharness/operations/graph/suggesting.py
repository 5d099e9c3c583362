"""The repos for a session that names none."""

from polyharness.errors import UsageError
from polyharness.home import Home
from polyharness.memory.vagueness import is_vague
from polyharness.operations.graph.ranking import RankedRepo, rank_repos
from polyharness.progress import SILENT, Progress

_MOST = 8
_SHARE_OF_BEST_SCORE = 0.35


def suggest_repos(home: Home, intent: str, *, progress: Progress = SILENT) -> list[RankedRepo]:
    ranked = [repo for repo in rank_repos(home, intent, limit=_MOST, progress=progress) if repo.indexed]
    if not ranked and is_vague(intent):
        hint = "Name them with --repo, or say what the work is about."
        raise UsageError("That intent does not say which repos it needs.", hint=hint)
    if not ranked:
        raise UsageError("No indexed repo fits that intent.", hint="Name some with --repo, or `poly index` more.")
    return [repo for repo in ranked if repo.score >= _SHARE_OF_BEST_SCORE * ranked[0].score]
