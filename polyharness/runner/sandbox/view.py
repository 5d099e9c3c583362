"""What one command sees of the machine's files. It starts from nothing, so whatever no rule names is hidden."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Mode = Literal["read", "write", "hidden", "throwaway"]
"""A throwaway folder is empty and can be written, and is gone after the command."""


@dataclass(frozen=True)
class Rule:
    path: Path
    mode: Mode
    content: bytes | None = None
    """Of a file that stands in for the real one."""
    source: Path | None = None
    """A folder from elsewhere."""


@dataclass
class View:
    """A rule holds below its path, as far as no deeper one does."""

    _rules: dict[Path, Rule] = field(default_factory=dict)
    _wanted: set[Path] = field(default_factory=set)
    _links: dict[Path, str] = field(default_factory=dict)

    def show(self, *paths: Path) -> None:
        """Read-only, unless a rule gives more."""
        self._wanted.update(real for path in paths if (real := self._follow(path)))

    def set(self, mode: Mode, *paths: Path) -> None:
        self._rules.update({real: Rule(real, mode) for path in paths if (real := self._follow(path))})

    def lend(self, source: Path, place: Path) -> None:
        """What is written at `place` goes to `source`."""
        if real := self._follow(place):
            self.put(Rule(real, "write", source=source))

    def put(self, rule: Rule) -> None:
        """At a real path, which need not exist."""
        self._rules[rule.path] = rule

    def has_rule(self, real: Path) -> bool:
        return real in self._rules

    def rules(self) -> list[Rule]:
        """The outer ones first, less those that change nothing."""
        shown = {path: Rule(path, "read") for path in self._wanted}
        kept: dict[Path, Rule] = {}
        for path, rule in sorted((shown | self._rules).items(), key=lambda pair: len(pair[0].parts)):
            around = _around(path, kept)
            is_hidden = around is None or around.mode == "hidden"
            if path in self._rules:
                is_needed = rule.mode != "hidden" or not is_hidden
            else:
                is_needed = is_hidden or bool(around and around.mode == "throwaway")
            if is_needed:
                kept[path] = rule
        return list(kept.values())

    def links(self, rules: list[Rule]) -> Iterator[tuple[Path, str]]:
        """The symlinks on the way to what is shown, unless the folder that has them is shown too."""
        by_path = {rule.path: rule for rule in rules}
        for path, target in self._links.items():
            if (around := _around(path, by_path)) is None or around.mode not in ("read", "write"):
                yield path, target

    def mode_at(self, path: Path) -> Mode:
        rules, real = {rule.path: rule for rule in self.rules()}, Path(os.path.realpath(path))
        rule = rules.get(real) or _around(real, rules)
        return rule.mode if rule else "hidden"

    def _follow(self, path: Path) -> Path | None:
        """Its real path, or None if it does not exist."""
        if not os.path.exists(path):  # So there is no loop of links.
            return None
        real, ahead = "/", os.fspath(path.absolute()).split("/")[::-1]
        while ahead:
            if os.path.islink(step := os.path.normpath(os.path.join(real, ahead.pop()))):
                self._links[Path(step)] = target = os.readlink(step)
                ahead += target.split("/")[::-1]
                real = "/" if target.startswith("/") else real
            else:
                real = step
        return Path(real)


def _around(path: Path, rules: dict[Path, Rule]) -> Rule | None:
    return next((rules[parent] for parent in path.parents if parent in rules), None)
