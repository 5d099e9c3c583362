"""Text as search terms. Nothing that a person types is query syntax."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

_WORD = re.compile(r"[^\W_]+")
_IDENTIFIER_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")  # Thai, Japanese, Chinese, Korean.
_EXTENSION = re.compile(r"\.\w+$")
_STOP_WORDS = frozenset(
    _WORD.findall(
        """a about after all also an and any are as at be because been before being but by can cannot could did do
        does doesn't don't for from had has have how i if in into is isn't it its me my no not of on or our s should
        so some such than that the their them then there these they this those to too us was we were what when where
        which while who why will with won't would you your"""
    )
)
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


def terms(query: str, *, or_stop_words: bool = True) -> list[str]:
    """Each word once. Stop words count only when there is nothing else."""
    query = unicodedata.normalize("NFC", query)
    spaced = _UNSPACED.sub(" ", query)
    found = list(dict.fromkeys(word.lower() for word in (*_WORD.findall(spaced), *_parts(query))))
    return [word for word in found if word not in _STOP_WORDS] or (found if or_stop_words else [])


def subject_words(text: str) -> list[str]:
    return [term for term in terms(text, or_stop_words=False) if not _GENERIC.fullmatch(term)]


def whole_subject_words(text: str) -> list[str]:
    """Without the parts of identifiers, by which `DynamoDB` would count three times."""
    whole = set(_WORD.findall(text.lower()))
    return [word for word in subject_words(text) if word in whole or not word.isascii()]


def is_vague(text: str) -> bool:
    """Whether it says too little to look anything up unasked. "Fix the tests" is close to half of all past work."""
    return len(subject_words(text)) < _FEWEST_SUBJECT_WORDS


def hidden_words(text: str) -> str:
    """The words that a split at spaces and punctuation misses, such as those of `parseHTTPDate`."""
    return " ".join(_parts(text))


def path_words(paths: Iterable[str]) -> str:
    """Each folder and file name once: the paths of one change mostly repeat each other."""
    return " ".join(dict.fromkeys(word.lower() for path in paths for word in _WORD.findall(_EXTENSION.sub("", path))))


def is_mostly_latin(text: str) -> bool:
    letters = [character for character in text if character.isalpha()]
    return 2 * sum(letter < "\u0250" for letter in letters) >= len(letters)


def _parts(text: str) -> Iterator[str]:
    for word in _WORD.findall(text):
        if not word.isascii():
            yield from _unspaced_parts(word)
        elif not (word.isalpha() and word.islower()) and len(parts := _IDENTIFIER_PART.findall(word)) > 1:
            # A hash falls into many scraps that mean nothing.
            yield from parts if sum(part.isdigit() for part in parts) <= 2 else ()


def _unspaced_parts(word: str) -> Iterator[str]:
    """Scripts that put no space between words are matched by pairs of characters."""
    if runs := _UNSPACED.findall(word):
        yield from (run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1)))
        yield from _UNSPACED.sub(" ", word).split()
