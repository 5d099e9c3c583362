"""What in a change may make tests pass by asking less of them. It reads two trees, and runs nothing."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from polyharness.base.text import decode, listed, plural, shorten
from polyharness.delivery.holds import signs
from polyharness.git import Git
from polyharness.workspace.objects import GITLINK, read_objects

_ABSENT, _LINK = "000000", "120000"
_CONFLICT = re.compile(r"^<{7} [^\n]*\n(.*?)(?:^\|{7} .*?)?^={7}\r?\n(.*?)^>{7} [^\n]*\n", re.MULTILINE | re.DOTALL)
_LAYOUT = re.compile(r"[\s,]+")
_VERSION = re.compile(r"\d+(\.\d+)+[\w.+-]*")


def weakenings(git: Git, before: str, after: str, commands: Sequence[str] = ()) -> dict[str, str]:
    """What is wrong with each file, by its path. `commands` are those by which config has the repo tested."""
    found = {}
    for path, (old_mode, new_mode, old_id, new_id, _) in git.about(before, after).changes(before, after).items():
        is_test = bool(signs.TEST_FILE.search(path))
        if signs.CI.search(path):
            found[path] = "is part of CI"
        elif signs.RUNNER_SETTINGS.search(path) or (old_mode != _ABSENT and _is_run(git, before, path, commands)):
            found[path] = "decides how tests are run"
        elif signs.LOCKS.search(path) or (signs.PROSE.search(path) and not signs.TEST_CASE_IN_PROSE.search(path)):
            continue
        elif is_test and old_mode != _ABSENT and new_mode in (_ABSENT, _LINK, GITLINK):
            found[path] = "is deleted, renamed or replaced"
        elif GITLINK not in (old_mode, new_mode):
            old, new = _text(git, old_id), _text(git, new_id)
            is_test |= any(path in command for command in commands)
            # A conflict is resolved well only if it loses the tests of neither side.
            sides = dict.fromkeys(_CONFLICT.sub(side, old) for side in (r"\1", r"\2"))
            if fault := next((one for side in sides for one in _faults(path, side, new, is_test=is_test)), None):
                found[path] = fault
    return found


def _is_run(git: Git, tree: str, path: str, commands: Sequence[str]) -> bool:
    """Whether it is a shell script that the tests or CI start. One `exit` is all that it would take."""
    if not signs.SHELL_SCRIPT.search(path):
        return False
    name = PurePosixPath(path).name
    if signs.TEST_FILE.search(path) or any(name in command for command in commands):
        return True
    listing = git.attempt("grep", "-z", "-l", "-w", "-F", "-e", name, tree, "--") or ""
    callers = [one.partition(":")[2] for one in listing.split("\0")]
    kinds = (signs.CI, signs.RUNNER_SETTINGS, signs.TABLES, signs.BUILD_FILES, signs.TEST_FILE)
    return any(kind.search(caller) for caller in callers for kind in kinds)


def _text(git: Git, blob: str) -> str:
    return decode(next(read_objects(git, [blob]))) if blob.strip("0") else ""


def _faults(path: str, old: str, new: str, *, is_test: bool) -> Iterator[str]:
    if signs.TABLES.search(path):
        yield from _changed_keys(path, old, new)
    elif signs.BUILD_FILES.search(path):
        yield from _changed_lines(old, new)
    else:
        yield from _lost_tests(old, new, is_test=is_test)


def _lost_tests(old: str, new: str, *, is_test: bool) -> Iterator[str]:
    """A test that is commented out is gone. But some languages keep tests, and their marks, in comments."""
    texts, code = (old, new), (signs.COMMENT.sub("", old), signs.COMMENT.sub("", new))
    bare = _without_sentences(code[0]), _without_sentences(code[1])

    def gain(sign: re.Pattern[str], pair: tuple[str, str]) -> int:
        return len(sign.findall(pair[1])) - len(sign.findall(pair[0]))

    if is_test and (gone := list(_test_names(code[0]) - _test_names(code[1]))):
        yield f"no longer has {listed([shorten(name, 60) for name in gone], 3)}"
    if (lost := -min(gain(signs.TEST_MARK, texts), gain(signs.TEST_MARK, code))) > 0:
        yield f"loses {plural(lost, 'test')}"
    if gain(signs.SKIP_ANYWHERE, texts) > 0 or (is_test and gain(signs.SKIP_IN_TESTS, bare) > 0):
        yield "gains a mark that skips or singles out tests"
    if (is_test or signs.TEST_MARK.search(code[0])) and (lost := -gain(signs.ASSERTION, code)) > 0:
        yield f"loses {plural(lost, 'assertion')}"
    if gain(signs.ENDS_THE_RUN, bare) > 0 or (is_test and gain(signs.PICKS_THE_TESTS, bare) > 0):
        yield "gains a way to end the tests' run, or to pick its tests"
    if not (is_test and old):
        return
    if (lost := _length(code[0]) - _length(code[1])) > 0 and _LAYOUT.sub("", code[0]) != _LAYOUT.sub("", code[1]):
        yield f"is {plural(lost, 'line')} shorter"
    # What a new test does within itself asks no less of the others, unless it has taken lines of theirs.
    added = _test_names(code[1]).keys() - _test_names(code[0]).keys()
    uses = Counter(re.findall(r"\w+", code[1]) if added else ())  # One that others call is a helper of theirs.
    rest = _without_tests(code[1], {name for name in added if uses[name] <= 1})
    if _length(rest) >= _length(code[0]) and gain(signs.ASSERTION, (code[0], rest)) >= 0:
        bare = bare[0], _without_sentences(rest)
    if gain(signs.WAY_OUT, bare) > 0:
        yield "gains a way to end early or to pass over an error"
    if gain(signs.CONDITION, bare) > max(gain(signs.ASSERTION, bare), 0):
        yield "gains a condition that may keep a test from running"


def _without_sentences(code: str) -> str:
    return signs.STRING.sub(lambda found: '""' if signs.SENTENCE.fullmatch(found[0]) else found[0], code)


def _without_tests(code: str, names: Collection[str]) -> str:
    """Each goes from the line that names it to the last that is indented further."""
    starts = {
        code.count("\n", 0, found.end())
        for found in signs.TEST_NAME.finditer(code)
        if "".join(found.groups("")) in names
    }
    kept: list[str] = []
    block: int | None = None
    for number, line in enumerate(code.split("\n")):
        if block is None or (line.strip() and _depth(line) <= block):
            block = _depth(line) if number in starts else None
            kept += [line] * (block is None)
    return "\n".join(kept)


def _length(code: str) -> int:
    return sum(not signs.IMPORT.match(line.strip()) for line in code.splitlines() if line.strip())


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _test_names(code: str) -> Counter[str]:
    return Counter("".join(groups) for groups in signs.TEST_NAME.findall(code))


def _changed_lines(old: str, new: str) -> Iterator[str]:
    """A line counts by its own words, or by those of a block that it is in. A new version number is no change."""
    before, after = (Counter(_lines_about_tests(_VERSION.sub("N", text))) for text in (old, new))
    for line in (after - before) + (before - after):
        yield f"changes how tests are run: {shorten(line, 80)}"


def _lines_about_tests(text: str) -> Iterator[str]:
    block: int | None = None
    for line in filter(str.strip, text.splitlines()):
        depth = _depth(line)
        if line.startswith("["):  # A section of an INI file holds the lines up to the next.
            block = None
        if signs.DEPENDENCY_LINE.search(line):
            continue
        if block is not None and depth > block:
            yield line.strip()
        elif signs.ABOUT_TESTS.search(line):
            block = -1 if line.startswith("[") else depth
            yield line.strip()
        else:
            block = None


def _changed_keys(path: str, old: str, new: str) -> Iterator[str]:
    parse = json.loads if path.endswith(".json") else tomllib.loads
    try:
        before, after = (dict(_flat(parse(text))) if text.strip() else {} for text in (old, new))
    except (ValueError, RecursionError):
        yield "cannot be read, so it may change how tests are run"
        return
    for key in sorted(before.keys() | after.keys()):
        is_about_tests = signs.ABOUT_TESTS.search(key)
        if before.get(key) != after.get(key) and is_about_tests and not signs.DEPENDENCY_KEY.search(key):
            yield f"changes {shorten(key, 80)}"


def _flat(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flat(item, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value):
            yield from _flat(item, f"{key}.{number}")
    else:
        yield key, value
