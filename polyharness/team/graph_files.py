"""The files of the graph's edition. They are kept, so the next job makes only those in which a repo has changed."""

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from polyharness import redaction
from polyharness._version import __version__
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.line_cache import Line, LineCache
from polyharness.base.packing import pack, unpack
from polyharness.repos.index_file import code_version
from polyharness.repos.published import facts, manifest
from polyharness.repos.published.manifest import ManifestRepo
from polyharness_graph.index import Index
from polyharness_graph.model import Repo

_FEWEST_SHARDS = 64
_REPOS_PER_SHARD = 16
"""At least, and under twice as many. Each shard costs two requests, and a reader fetches all of one for one repo."""

File = tuple[str, bytes]


class _Packed(NamedTuple):
    stamp: str
    listed: bytes
    """Its line in the list of repos."""
    redacted: str
    """All that came out of the redactor for its facts."""


class _Shard(NamedTuple):
    repos: dict[str, _Packed]
    """In the order of their lines."""
    facts: list[File]
    described: dict[str, str]
    """The stamp of each description."""
    descriptions: list[File]

    def lines(self) -> dict[str, bytes]:
        with suppress(PolyError):
            lines = [line for name, piece in self.facts for line in unpack(piece, name)]
            return dict(zip(self.repos, lines, strict=True))
        return {}


class GraphFiles:
    def __init__(self, folder: Path, index: Index, descriptions: LineCache, redactor: redaction.Redactor) -> None:
        self._index, self._stamps = index, index.stamps()
        self._descriptions, self._described = descriptions, descriptions.stamps()
        self._redactor, self._redact = redactor, cache(redactor.redact)
        self._kept = LineCache(folder / "published-graph.sqlite")

    def of(self, repos: Sequence[Repo], *, afresh: bool) -> Iterator[File]:
        """A repo stays in its shard until the number of repos doubles, so a reader has most of the files already."""
        shards, listed = _by_shard(repos), list[bytes]()
        self._kept.replace({name: None for name in self._kept.revisions() if afresh or name not in shards})
        for name, own in sorted(shards.items()):
            progress.step("Publishing the graph", done=len(listed), total=len(repos))
            shard = self._shard(name, own)
            listed += [one.listed for one in shard.repos.values()]
            yield from (*shard.facts, *shard.descriptions)
        yield from pack("repos", listed)

    def _shard(self, name: str, repos: list[Repo]) -> _Shard:
        kept = (pickle.loads(line.content) for _, line in self._kept.lines([name]) if line.revision == _code())
        shard = earlier = next(kept, _Shard({}, [], {}, []))
        names = [repo.name for repo in repos]
        current = {repo for repo in names if repo in earlier.repos and self._is_current(repo, earlier.repos[repo])}
        if not len(current) == len(names) == len(earlier.repos):
            lines = {repo: (earlier.repos[repo], line) for repo, line in earlier.lines().items() if repo in current}
            lines = {repo.name: lines.get(repo.name) or self._line(repo) for repo in repos}
            files = list(pack(f"facts/{name}", (line for _, line in lines.values())))
            shard = shard._replace(repos={repo: packed for repo, (packed, _) in lines.items()}, facts=files)
        if earlier.described != {repo: self._described.get(repo) for repo in names}:
            found = dict(self._descriptions.lines(names))
            files = list(pack(f"descriptions/{name}", (line.content for line in found.values())))
            shard = shard._replace(
                described={repo: self._described.get(repo, "") for repo in found}, descriptions=files
            )
        if shard is not earlier:
            self._kept.replace({name: Line(_code(), pickle.dumps(shard))})
        return shard

    def _is_current(self, repo: str, packed: _Packed) -> bool:
        """The job may have been given a secret since, whose value is in the repo's facts."""
        return packed.stamp == self._stamps[repo] and self._redactor.redact_known(packed.redacted) == packed.redacted

    def _line(self, repo: Repo) -> tuple[_Packed, bytes]:
        redacted = set()

        def redact(text: str) -> str:
            redacted.add(result := self._redact(text))
            return result

        line = facts.as_line(self._index.reading(repo), redact)
        listed = ManifestRepo.of(repo, hashlib.sha256(line).hexdigest()).model_dump_json().encode()
        return _Packed(self._stamps[repo.name], listed, "\n".join(redacted)), line


def _by_shard(repos: Sequence[Repo]) -> dict[str, list[Repo]]:
    count, shards = _FEWEST_SHARDS, defaultdict(list)
    while 2 * count * _REPOS_PER_SHARD <= len(repos):
        count *= 2
    for repo in repos:
        shards[f"{int.from_bytes(hashlib.sha256(repo.name.encode()).digest(), 'little') % count:02}"].append(repo)
    return shards


@cache
def _code() -> str:
    """A new rule for secrets must reach the repos that have not changed, too."""
    digest = hashlib.sha256(f"{__version__} {code_version()} {version('kingfisher-secret-scanner')}".encode())
    folders = (Path(str(module.__file__)).parent for module in (redaction, manifest))
    for path in (Path(__file__), *(path for folder in folders for path in sorted(folder.glob("*.py")))):
        digest.update(path.read_bytes())
    return digest.hexdigest()
