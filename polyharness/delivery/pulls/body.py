"""A pull request's description: blocks that poly keeps up to date, among text that is not its own.

A block's opening comment holds a digest of what poly wrote there. Once they differ, the block is a person's.
"""

import hashlib
import re
from dataclasses import dataclass

from polyharness.base.text import decode
from polyharness.delivery.pulls.markdown import closed
from polyharness.git import Git

_FORMAT = 1
_BLOCK = r"<!-- poly:{name} v(?P<format>\d+) (?P<digest>[0-9a-f]+) -->(?P<text>.*?)<!-- /poly:{name} -->"
_TEMPLATE_FOLDERS = (".github/", ".forgejo/", ".gitea/", "", "docs/")
_TEMPLATES = (
    *(f"{folder}pull_request_template.{ending}" for folder in _TEMPLATE_FOLDERS for ending in ("md", "txt")),
    ".gitlab/merge_request_templates/default.md",
)
_LONGEST_TEMPLATE = 20_000


@dataclass(frozen=True)
class Blocks:
    about: str | None
    """None leaves it as it is."""
    siblings: str
    depends_on: str
    evidence: str = ""


def new_body(blocks: Blocks, template: str) -> str:
    return updated_body(_joined(_block("about", blocks.about or ""), template), blocks)[0]


def updated_body(body: str, blocks: Blocks) -> tuple[str, list[str]]:
    """The new description, and the names of the blocks that are out of date because someone edited them."""
    adopting = "<!-- poly:" not in body
    kept = []
    names = ("about", "evidence", "siblings", "depends-on")
    for name, text in zip(names, (blocks.about, blocks.evidence, blocks.siblings, blocks.depends_on), strict=True):
        if text is None:
            continue
        found = re.search(_BLOCK.format(name=name), body, re.DOTALL)
        if found is None:
            is_damaged = f"poly:{name} " in body
            if text and not is_damaged and (adopting or name != "about"):
                body = _joined(body, _block(name, text))
        elif found["digest"] == _digest(text):
            continue
        elif found["digest"] == _digest(found["text"]) and int(found["format"]) == _FORMAT:
            body = body[: found.start()] + _block(name, text) + body[found.end() :]
        else:
            kept.append(name)
    return body, kept


def read_template(git: Git, commit: str) -> str:
    folders = [folder or "./" for folder in (*_TEMPLATE_FOLDERS, ".gitlab/merge_request_templates/")]
    rows = (row.split("\t", 1) for row in git.fields("ls-tree", "-z", commit, "--", *folders))
    files = {path.lower(): entry.split()[2] for entry, path in rows if entry.startswith("100")}
    blob = next((files[path] for path in _TEMPLATES if path in files), None)
    content = git.read("cat-file", "blob", blob) if blob else b""
    return decode(content).replace("\r\n", "\n").strip()[:_LONGEST_TEMPLATE]


def _block(name: str, text: str) -> str:
    return f"<!-- poly:{name} v{_FORMAT} {_digest(text)} -->\n{text}\n\n<!-- /poly:{name} -->"


def _digest(text: str) -> str:
    """Forges and browsers change line endings and trim spaces."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:8]


def _joined(first: str, second: str) -> str:
    return "\n\n".join(filter(None, (closed(first).rstrip(), second)))
