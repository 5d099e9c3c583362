"""How the index spells the exact things that lead to a document."""

import re
from urllib.parse import urlsplit

_PULL_REQUEST = re.compile(r"/(?P<repo>.+?)/(?:-/)?(?:pulls?|merge_requests)/(?P<number>\d{1,9})(?:/.*)?")
_MERGED = re.compile(r"\A.*\(#(\d{1,9})\)|\AMerge pull request #(\d{1,9})|\nSee merge request \S*!(\d{1,9})")


def commit(sha: str) -> str:
    return f"commit {sha.lower()}"


def hunk(fingerprint: str) -> str:
    return f"hunk {fingerprint}"


def branch(name: str) -> str:
    return f"branch {name}"


def pull_request(repo: str, number: int) -> str:
    return f"pull {repo.lower()}#{number}"


def pull_request_at(url: str) -> str | None:
    """None if `url` is not that of a pull request, or of one of its tabs."""
    try:
        found = _PULL_REQUEST.fullmatch(urlsplit(url).path)
    except ValueError:
        return None
    return pull_request(found["repo"], int(found["number"])) if found else None


def pull_request_merged_by(message: str, repo: str) -> str | None:
    """Forges name the pull request in the message of a squash or a merge."""
    found = _MERGED.search(message)
    return pull_request(repo, int(found[found.lastindex or 0])) if found else None


def lesson(version: str) -> str:
    """On the sessions that were given this version of a lesson."""
    return f"lesson {version}"
