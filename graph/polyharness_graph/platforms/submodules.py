"""Git submodules, each at the commit that the repo pins."""

import posixpath
import re
from collections.abc import Iterator

from polyharness_graph.files import Files
from polyharness_graph.formats.text import Located, line_of
from polyharness_graph.model import Consumes
from polyharness_graph.platforms.remotes import remote_name, without_login

ECOSYSTEM = "git"
_PATH = ".gitmodules"
_SETTING = re.compile(r'\s*(?P<key>path|url)\s*=\s*(?:"(?P<quoted>[^"]*)"|(?P<bare>[^#;]*))', re.IGNORECASE)
_ORIGIN_AND_PATH = re.compile(r"(\w+://[^/]*|[^/]*:|)(.*)", re.DOTALL)


def read(files: Files) -> Iterator[Consumes]:
    for submodule in (files.parse(_PATH, parse) if _PATH in files.tree.blobs else None) or ():
        if written := submodule.get("url"):
            url = without_login(_absolute(written, files.url))
            commit = files.tree.submodules.get(submodule.get("path", "").rstrip("/"))
            row = (files.repo, _PATH, line_of(written), ECOSYSTEM, remote_name(url), commit)
            yield Consumes(*row, locked=(commit,) if commit else (), origin="git", location=url)


def parse(text: str) -> list[dict[str, str]]:
    sections: list[dict[str, str]] = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.lstrip().startswith("["):
            sections.append({})
        elif sections and (setting := _SETTING.match(line)):
            value = setting["quoted"] or (setting["bare"] or "").strip()
            sections[-1][setting["key"].lower()] = Located.at(value, number)
    return sections


def _absolute(url: str, own_url: str | None) -> str:
    """`../lib.git` is the repo beside this one on its host."""
    own = _ORIGIN_AND_PATH.match(own_url or "")
    if not (own_url and own and url.startswith(("./", "../"))):
        return str(url)
    return own[1] + posixpath.normpath(posixpath.join(own[2], url))
