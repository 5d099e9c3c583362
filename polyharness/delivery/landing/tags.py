"""Release tags on a remote."""

import re

from polyharness.delivery.landing.route import Need
from polyharness.delivery.work import Work
from polyharness.ecosystems.releasing.base import Release
from polyharness.ecosystems.releasing.versions import VERSION, is_stable, rank
from polyharness.git import GitError

_MOST_TAGS = 30
_ANSWER_SECONDS = 60


def tagged_release(work: Work, need: Need, merge: str, declared: str | None) -> Release | None:
    """The first stable version whose tag contains `merge`. The version that the merge `declared` wins."""
    candidates = [
        (Release(need.ecosystem, need.package, found[1], tag), commit)
        for tag, commit in _remote_tags(work).items()
        if (found := re.fullmatch(f"(?:{_prefixes(need)})({VERSION})", tag, re.ASCII))
        and (is_stable(found[1]) or found[1] == declared)
    ]
    # A tag that contains the merge is on the merge, after it, or on a commit that is not here yet.
    before = set(work.git.run("rev-list", f"{merge}^@", "--").split())
    newer = sorted((pair for pair in candidates if pair[1] not in before), key=lambda pair: rank(pair[0].version))
    for release, commit in sorted(newer[-_MOST_TAGS:], key=lambda pair: pair[0].version != declared):
        work.fetch(commit)
        if work.git.is_ancestor(merge, commit):
            return release
    return None


def _prefixes(need: Need) -> str:
    if need.ecosystem == "go":
        folder = re.sub(r"(^|/)v\d+$", "", need.folder)
        return re.escape("v" if folder in (".", "") else f"{folder}/v")
    names = {need.package, re.split("[/:]", need.package)[-1], need.folder, "release"} - {"."}
    return f"(?:(?:{'|'.join(map(re.escape, sorted(names)))})[-@/])?v?"


def _remote_tags(work: Work) -> dict[str, str]:
    asking = ("ls-remote", "--tags", "--", work.address.url)
    try:
        listing = work.git.run(*asking, timeout=_ANSWER_SECONDS)
    except GitError:
        listing = work.git_with_token.run(*asking, timeout=_ANSWER_SECONDS)
    # An annotated tag is listed twice, the second time with its commit.
    rows = (line.split("\t") for line in listing.splitlines())
    return {ref.removeprefix("refs/tags/").removesuffix("^{}"): commit for commit, ref in rows}
