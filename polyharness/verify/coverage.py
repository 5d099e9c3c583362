"""Which of a repo's changed files no suite ran. A kind of file that is not known here counts as code."""

import re
from collections.abc import Iterable, Sequence
from json import dumps
from pathlib import PurePosixPath

from polyharness.linking.testing import Cover
from polyharness.session.events.verification import Unchecked

_PROSE = re.compile(
    r"(?i:.*\.(md|mdx|markdown|rst|adoc|asciidoc|org|pdf|png|jpe?g|gif|webp|ico|svg|drawio|cff|[1-9]))"
    r"|(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CONTRIBUTORS|MAINTAINERS|CODEOWNERS|CHANGE(LOG|S)|HISTORY|NEWS|TODO)"
    r"([-_]\w+)?(\.txt)?|licen[cs]e|readme"
)
_SETTINGS = re.compile(
    r".*\.(txt|json[c5l]?|ya?ml|toml|ini|cfg|conf|env|properties|lockb?|in|xml|[ct]sv|pot?|mo|snap|golden|typed|map"
    r"|pem|crt|woff2?|ttf|otf|example)|version|\.[\w-]+(\.(local|sample))?",
    re.IGNORECASE,
)
# Tests in any language can load these, but outside a project nothing does.
_LOADED = re.compile(r".*\.(html?|s?css|less|sass|jinja2?|j2|tmpl|tpl|hbs|ejs|pug|mustache|sql|graphql|gql|proto)")
_TEST_DATA = re.compile(
    r"(^|/)(_*(test)?[-_]?fixtures?_*|__snapshots__|test[-_]?data|(tests?|spec)/(.*/)?(data|cases|files))(/|$)"
)
_DOCS_FOLDERS = {"doc", "docs", "documentation"}


def unchecked(changed: Iterable[str], covers: Sequence[Cover], everything: Iterable[str]) -> list[Unchecked]:
    """`everything` is all the repo's paths."""
    orphans = (path for path in map(PurePosixPath, everything) if _is_code(path) and not _nearest(path, covers))
    with_orphans = {folder for path in orphans for folder in path.parents}
    reasons = {name: _reason(PurePosixPath(name), covers, with_orphans) for name in changed}
    return [Unchecked(name, reason) for name, reason in reasons.items() if reason]


def how_to_cover(repo: str, path: str, covers: Sequence[Cover]) -> str:
    """The repo's own command does not stand in for a project whose tests are switched off."""
    for cover in _nearest(PurePosixPath(path), covers):
        if cover.suffixes is None and cover.folder != ".":
            return (
                f'Set `test = "COMMAND"` under `[repos.{dumps(repo)}.projects.{dumps(cover.folder)}]` in config.toml.'
            )
    return f'Set `test = "COMMAND"` under `[repos.{dumps(repo)}]` in config.toml. That covers the whole repo.'


def _reason(path: PurePosixPath, covers: Sequence[Cover], with_orphans: set[PurePosixPath]) -> str | None:
    nearest = _nearest(path, covers)
    inside = path.relative_to(nearest[0].folder) if nearest else path
    is_hidden = any(part.startswith(".") for part in inside.parts)
    if _PROSE.fullmatch(path.name) or (_DOCS_FOLDERS & set(inside.parts[:1])) or (is_hidden and not _is_code(path)):
        return None
    if not nearest:
        # Such as the manifest of an ecosystem that poly does not know.
        return "it belongs to no project that poly can test" if _is_code(path) or path.parent in with_orphans else None
    own = [one for one in nearest if one.suffixes is None or path.suffix in one.suffixes or path.name in one.manifests]
    if not own and _is_code(path) and not _LOADED.fullmatch(path.name) and not _TEST_DATA.search(str(inside.parent)):
        return f"its project's tests cannot run {f'{path.suffix} files' if path.suffix else 'it'}"
    gaps = [cover.gap for cover in own or nearest]
    return gaps[0] if all(gaps) else None


def _is_code(path: PurePosixPath) -> bool:
    return not (_PROSE.fullmatch(path.name) or _SETTINGS.fullmatch(path.name))


def _nearest(path: PurePosixPath, covers: Sequence[Cover]) -> list[Cover]:
    """Projects of several ecosystems can share a folder."""
    for folder in map(str, (path, *path.parents)):
        if found := [cover for cover in covers if cover.folder == folder]:
            return found
    return []
