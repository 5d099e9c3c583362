"""The constants and settings of a repo, which fill the holes that a file leaves."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from polyharness_graph.apis.findings import Findings
from polyharness_graph.apis.holes import HOLE, NAMED_HOLE, trace
from polyharness_graph.apis.names import is_telling, public_domain, words_of
from polyharness_graph.apis.urls import is_local, split_url
from polyharness_graph.layout import is_development

_MAX_DEPTH = 5
_MAX_LENGTH = 2000
_FILLER = {"get", "this", "self", "value"}


class _Known(NamedTuple):
    words: tuple[str, ...]
    last_name: tuple[str, ...]
    text: str
    file: str
    is_setting: bool
    name: str

    def text_for(self, hole: str) -> str:
        """Code that reads a setting through a class of properties still reads that setting."""
        return trace(f"${self.name}") + self.text if self.is_setting and hole.startswith("@") else self.text


class Values:
    def __init__(self, findings: Mapping[str, Findings], projects: Mapping[str, str]) -> None:
        self._projects = projects
        self._by_last_word: dict[str, list[_Known]] = defaultdict(list)
        self._filled: dict[tuple[str, str], str] = {}
        for path, found in findings.items():
            for name, text, is_setting in found.values:
                if last := _words(name.rpartition(".")[2]):
                    self._by_last_word[last[-1]].append(_Known(_words(name), last, text, path, is_setting, name))

    def fill(self, template: str, file: str, depth: int = 0) -> str:
        if "{@" not in template and "{$" not in template:
            return template
        return NAMED_HOLE.sub(lambda hole: self._hole(hole, file, depth), template)[:_MAX_LENGTH]

    def _hole(self, hole: re.Match[str], file: str, depth: int) -> str:
        if (hole[0], file) not in self._filled:
            name = hole["name"]
            self._filled[hole[0], file] = f"{{{name}}}"  # Ends a cycle.
            options = [(known.text_for(name), known.file) for known in self._lookup(name, file)]
            options += [(unquote(hole["default"]), file)] if hole["default"] else []
            texts = [(self.fill(text, place, depth + 1), place) for text, place in options if depth < _MAX_DEPTH]
            if texts:
                self._filled[hole[0], file] = trace(name) + max(texts, key=_worth)[0]
        return self._filled[hole[0], file]

    def _lookup(self, name: str, file: str) -> list[_Known]:
        """The values that fit the name best, if they are one thing in several environments."""
        words, last = _words(name), _words(name.rpartition(".")[2])
        if not last:
            return []
        fits = [(self._fit(name, words, last, known, file), known) for known in self._by_last_word.get(last[-1], ())]
        best = max((fit for fit, _ in fits if fit), default=None)
        found = [known for fit, known in fits if best and fit == best]
        is_one_thing = len({known.text for known in found}) == 1 or (
            len({known.words for known in found}) == 1
            and len({(known.is_setting, self._projects[known.file]) for known in found}) == 1
            and (found[0].is_setting or len({_stem(known.file) for known in found}) == 1)
        )
        return found if is_one_thing else []

    def _fit(
        self, name: str, words: tuple[str, ...], last: tuple[str, ...], known: _Known, file: str
    ) -> tuple[object, ...] | None:
        is_own = self._projects[known.file] == self._projects[file]
        is_above = file.startswith(posixpath.dirname(known.file))
        if name.startswith("$"):
            fits = known.words == words or (known.words[-len(words) :] == words and is_telling(name))
            if not (known.is_setting or (len(words) > 1 and "." in name)):
                return None
            fits = fits or (not known.is_setting and (*_words(_stem(known.file)), *known.words) == words)  # Laravel's.
            return (
                (is_own, is_above, known.words == words) if fits and (is_own or is_above or is_telling(name)) else None
            )
        if known.last_name != last and not (known.is_setting and known.words[-len(last) :] == last):
            return None
        holders = set(words[: -len(last)]) & {*known.words[: -len(last)], *_words(_stem(known.file))}
        is_bare, own_name = len(words) == len(last), name[1:].rpartition(".")[2]
        is_constant = own_name.isupper() or (own_name[0].isupper() and len(last) > 1)
        # `order.status` and `url` are nearly always something else than a value that happens to have that name.
        is_specific = len(last) > 1 and (is_own or is_telling(own_name))
        if not (holders or is_specific or (is_bare and (known.file == file or (is_constant and is_own)))):
            return None
        if not (is_own or is_above or holders or (is_constant and not known.is_setting) or known.is_setting):
            return None
        if f"{{{name}}}" == known.text and known.file == file:
            return None
        return len(holders), is_own, known.file == file, not known.is_setting


def _worth(option: tuple[str, str]) -> tuple[bool, int, bool]:
    """A name inside the cluster says most. A local address at least shows that the service is one's own."""
    text, file = option
    host = split_url(text).host
    place = 0 if public_domain(host) else 1 if is_local(text) or host.startswith("{") else 2
    return bool(HOLE.sub("", text)), place if host else 1, not is_development(file)


def _words(name: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(name.replace("services", "service")) if word not in _FILLER)


def _stem(path: str) -> str:
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    return posixpath.basename(folder) if stem in ("index", "__init__") or name.endswith(".go") else stem
