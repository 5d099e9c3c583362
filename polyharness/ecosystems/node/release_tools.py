"""changesets and semantic-release."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from polyharness.ecosystems.manifests import read_json, read_text, strings, table
from polyharness.ecosystems.node.overrides import members
from polyharness.ecosystems.release_tools import Level, ReleaseRule, ReleaseTool, pipelines_mention

_FRONT_MATTER = re.compile(r"\s*---(.*?)^\s*---", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"""^\s*(["']?)(\S+?)\1\s*:\s*["']?(none|patch|minor|major)\b""", re.MULTILINE)
_PRESET = re.compile(r"""\bpreset["']?\s*:\s*["'`]?(\w+)""")
_RULES = re.compile(r"""^(?P<before>.*?)["']?releaseRules\b["']?\s*?:?(?:\s*(?P<flow>\[[^\[\]]*\]))?""", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^[ \t]*(#|//).*\n", re.MULTILINE)
_SETTINGS = (".releaserc", ".releaserc.*", "release.config.*", ".config/releaserc*")


def release_tool(root: Path, folder: Path) -> ReleaseTool | None:
    if (folder / ".changeset/config.json").is_file():
        opens_pulls = pipelines_mention(root, "changesets/action|changesets-gitlab")
        notes = Changesets(folder, PurePosixPath(folder.relative_to(root)))
        return ReleaseTool("changesets", notes, "changeset-release/{base}" if opens_pulls else None)
    return _semantic_release(folder)


def _semantic_release(folder: Path) -> ReleaseTool | None:
    """Its settings can be a program, so they are searched and not run."""
    settings = [read_text(file) for glob in _SETTINGS for file in sorted(folder.glob(glob))]
    if "release" in read_text(folder / "package.json"):
        manifest = read_json(folder / "package.json")
        own = table(manifest, "release")
        if "semantic-release" in table(manifest, "devDependencies") or {"branches", "plugins", "extends"} & {*own}:
            settings.append(json.dumps(own))
    if not settings and not pipelines_mention(folder, "npx .*semantic-release|/semantic-release-action"):
        return None
    text = _COMMENT_LINE.sub("", "\n".join(settings))
    preset = found[1] if (found := _PRESET.search(text)) else "angular"
    if preset not in ("angular", "conventionalcommits"):
        return None  # Its commits are worded in some other way.
    rules = [_rule(entry) for entry in _listed_rules(text)]
    return ReleaseTool(
        "semantic-release",
        reads_mark=preset != "angular",
        rules=tuple(filter(None, rules)),
        has_unread_rules=None in rules or bool(re.search(r"\b(extends|parserOpts)\b", text)),
        goes_by_path="semantic-release-monorepo" in text + read_text(folder / "package.json"),
    )


def _listed_rules(text: str) -> list[object]:
    """A plain list in JSON or JavaScript is YAML too. Anything else stands as one rule that cannot be read."""
    if not (found := _RULES.search(text)):
        return []
    import yaml

    block = "".join(takewhile(lambda line: _is_below(line, found), text[found.end() :].splitlines(keepends=True)[1:]))
    flow = re.sub(r"""(\w["']?):(?=\S)|\s//.*""", lambda one: f"{one[1]}: " if one[1] else "", found["flow"] or "")
    with suppress(yaml.YAMLError):
        if isinstance(entries := yaml.safe_load(flow.expandtabs() or block), list):
            return entries
    return [None]


def _is_below(line: str, key: re.Match[str]) -> bool:
    """Whether it is part of that key's block. YAML lets a list stand as far left as its key."""
    depth = len(line) - len(line.lstrip()) - len(key["before"])
    return not line.strip() or depth > 0 or (depth == 0 and line.lstrip().startswith("- "))


def _rule(entry: object) -> ReleaseRule | None:
    if not isinstance(entry, dict) or not entry.keys() <= {"release", "breaking", "type", "scope", "subject"}:
        return None
    release, patterns = entry.get("release", ""), [entry.get(key) for key in ("type", "scope", "subject")]
    is_plain = all(one is None or (isinstance(one, str) and not re.search("[{(!]", one)) for one in patterns)
    if not is_plain or release not in (False, None, "patch", "minor", "major"):
        return None
    type, scope, subject = patterns
    return ReleaseRule(Level[str(release or "none").upper()], type, scope, subject, bool(entry.get("breaking")))


@dataclass(frozen=True)
class Changesets:
    root: Path
    place: PurePosixPath
    """Of `root` in its repo, from whose top all paths here are given."""

    def is_note(self, path: str) -> bool:
        file = PurePosixPath(path)
        is_named_so = re.fullmatch(r"[^.].*\.md", file.name) and file.name.lower() != "readme.md"
        return bool(is_named_so) and file.parent == self.place / ".changeset"

    def levels_in(self, text: str) -> dict[str, Level]:
        head = found[1] if (found := _FRONT_MATTER.match(text)) else ""
        return {name: Level[level.upper()] for _, name, level in _ENTRY.findall(head)}

    def packages_of(self, paths: Collection[str]) -> list[str]:
        config = read_json(self.root / ".changeset/config.json")
        nearest = (next((one for one in PurePosixPath(path).parents if one in self._manifests), None) for path in paths)
        changed = [self._manifests[folder] for folder in set(nearest) if folder]
        ignored = strings(config.get("ignore"))
        versioned = [one for one in changed if one.get("version") and not _is_ignored(one["name"], ignored)]
        # The tool refuses a changeset that mixes packages which it skips with others, so private ones stay apart.
        private = config.get("privatePackages")
        has_public = not all(one.get("private") for one in versioned)
        with_private = (
            private.get("version", not has_public) if isinstance(private, dict) else private is None and not has_public
        )
        return sorted(one["name"] for one in versioned if with_private or not one.get("private"))

    def level_for(self, package: str, level: Level) -> Level:
        """It takes `major` at its word, and would make a 0.x package 1.0.0."""
        version = next((str(one.get("version")) for one in self._manifests.values() if one["name"] == package), "")
        return Level.MINOR if level == Level.MAJOR and version.startswith("0.") else level

    def note(self, name: str, levels: Mapping[str, Level], summary: str) -> tuple[str, str]:
        quote = "'" if self._prefers_single_quotes else '"'
        head = "".join(f"{quote}{package}{quote}: {level}\n" for package, level in levels.items())
        return str(self.place / f".changeset/{name}.md"), f"---\n{head}---\n" + (f"\n{summary}\n" if levels else "")

    @cached_property
    def _manifests(self) -> dict[PurePosixPath, dict[str, Any]]:
        """By folder. The root of a workspace is no package to the tool."""
        folders = members(self.root)
        read = {
            self.place / one.relative_to(self.root): read_json(one / "package.json") for one in folders[1:] or folders
        }
        return {folder: manifest for folder, manifest in read.items() if isinstance(manifest.get("name"), str)}

    @property
    def _prefers_single_quotes(self) -> bool:
        """Many repos check the format of every file, changesets too."""
        files = (*self.root.glob(".prettierrc*"), *self.root.glob("prettier.config.*"), self.root / "package.json")
        return any(re.search(r"""\bsingleQuote["']?\s*[:=]\s*true""", read_text(file)) for file in files)


def _is_ignored(package: str, patterns: list[str]) -> bool:
    """The last pattern that fits decides."""
    fitting = [pattern for pattern in patterns if fnmatchcase(package, pattern.removeprefix("!"))]
    return not fitting[-1].startswith("!") if fitting else bool(patterns) and all(one[:1] == "!" for one in patterns)
