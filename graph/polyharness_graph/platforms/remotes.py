"""Git addresses as the platforms write them."""

import re

_REMOTE = re.compile(r"(?:[\w+]+://(?:[^/@]*@)?|[\w.-]+@)(?P<host>[^/:]+)(?::\d+(?=/))?[:/]+(?P<path>.+?)(?:\.git)?/*")


def is_remote(text: str) -> bool:
    return _REMOTE.fullmatch(text) is not None


def remote_name(url: str) -> str:
    """`host/owner/name`, or the folder's name for a repo on this machine."""
    if remote := _REMOTE.fullmatch(url):
        return f"{remote['host']}/{remote['path']}".lower()
    return url.rstrip("/").removesuffix(".git").rstrip("/").rpartition("/")[2]


def without_login(url: str) -> str:
    """Over http the login is often a token."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def hosted_name(repo: str, url: str | None) -> str:
    """`owner/name`, when the repo's address tells it."""
    return remote_name(url).partition("/")[2] if url and is_remote(url) else repo.lower()
