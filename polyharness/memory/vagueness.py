"""Whether a prompt says enough to look anything up unasked. "Fix the tests" is close to half of all past work."""

import re

from polyharness.memory.words import terms

_FEWEST_SUBJECT_WORDS = 2
# Words that fit any task in any repo.
_GENERIC = re.compile(
    r"""(add|again|ahead|better|branch|break|broke|broken|bug|build|carry|change|check|ci|clean|cleanup|code|comment
    |commit|continue|debug|doc|done|error|everything|explain|fail|failure|feature|file|finish|fix|get|go|going|good
    |green|happen|hello|help|here|hi|improve|issue|job|just|keep|last|left|let|lint|look|make|merge|more|need|new|next
    |now|off|ok|okay|one|out|pass|please|pr|problem|proceed|project|push|refactor|remain|repo|rest|resume|retry|review
    |run|running|same|see|something|start|step|still|stuff|sure|take|task|test|thank|thing|tidy|try|unit|up|update|way
    |work|write|wrong|yes|\d+)(s|es|d|ed|ing)?""",
    re.VERBOSE,
)


def subject_words(text: str) -> list[str]:
    return [term for term in terms(text, or_stop_words=False) if not _GENERIC.fullmatch(term)]


def is_vague(text: str) -> bool:
    return len(subject_words(text)) < _FEWEST_SUBJECT_WORDS
