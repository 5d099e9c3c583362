"""pip's requirements files, written by hand or compiled."""

import re
from collections.abc import Iterator
from dataclasses import replace

from polyharness_graph.ecosystems.python.declared import Declared, Need, parse_requirement
from polyharness_graph.ecosystems.python.rules import normalise
from polyharness_graph.formats.text import Located

_OPTION = re.compile(r"(-[rce]|--(?:requirement|constraint|editable)\b)[\s=]*(.+)")
_ASKED_FOR = re.compile(r"(^|[\s,])-r\s|\([\w./-]*(pyproject\.toml|setup\.\w+)(:[\w-]+)?\)")


def parse_requirements(text: str) -> Declared:
    entries = list(_entries(text))
    # pip-compile says under each pin what asked for it.
    declared = Declared(is_compiled=any(_ASKED_FOR.search(via) for _, via in entries))
    for entry, via in entries:
        option = _OPTION.fullmatch(entry)
        kind, target = (
            (option[1].lstrip("-")[0], Located.at(option[2].strip("\"'"), entry.line)) if option else ("", entry)
        )
        if kind == "r":
            declared.includes.append((target, None))
        elif kind == "c":
            declared.constraints.append(target)
        elif re.match(r"[\w+]+://|file:|[./~$]|[\w.-]+/|\S+\.(whl|zip|tar\.gz)$", target) and " @ " not in target:
            declared.needs += _from_address(target)
        elif not target.startswith("-"):
            if need := parse_requirement(target, "runtime"):
                is_transitive = declared.is_compiled and via and not _ASKED_FOR.search(via)
                declared.needs.append(replace(need, direct=not is_transitive))
            else:
                declared.faults.append((entry.line, f"not a valid requirement: {entry[:80]}"))
    return declared


def _entries(text: str) -> Iterator[tuple[Located, str]]:
    """Each logical line without its comment and options, with the `# via` comment that follows it."""
    entries: list[tuple[int, list[str], list[str]]] = []
    continues = False
    for number, line in enumerate(text.split("\n"), start=1):
        code, comment = [*re.split(r"(?:^|\s)#", line, maxsplit=1), ""][:2]
        code = code.strip()
        if code and not continues:
            entries.append((number, [], []))
        if entries:
            _, parts, comments = entries[-1]
            parts.append(code.removesuffix("\\"))
            if comments or comment.strip().startswith("via"):
                comments.append(comment)
        continues = code.endswith("\\")
    for number, parts, comments in entries:
        yield (
            Located.at(re.split(r"\s--?[a-zA-Z]", "".join(f"{part} " for part in parts))[0].strip(), number),
            " ".join(comments),
        )


def _from_address(address: Located) -> list[Need]:
    """A URL or folder with no name before it. `#egg=` gives one; failing that, its last part is the best guess."""
    need = Need("", address, "runtime", address.line).from_url(re.sub(r"\[.*\]$", "", address))
    last = (need.location or "").partition("#")[0].rstrip("/").rpartition("/")[2]
    if egg := re.search(r"[#&]egg=([\w.-]+)", address):
        name = egg[1]
    elif archive := re.fullmatch(r"([\w.-]+?)-\d.*\.(whl|zip|tar\.gz)", last):
        name = archive[1]
    else:
        name = "" if need.origin == "url" else last.removesuffix(".git").strip(".")
    return [replace(need, name=normalise(name))] if name else []
