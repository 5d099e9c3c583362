"""A repo's address, however it was spelled: a path, or an https, ssh or scp-style URL."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from polyharness.base.errors import PolyError

_SCHEMES = {"https", "http", "ssh", "git", "git+ssh", "ssh+git"}
_SCP_STYLE = re.compile(r"(?:[\w.+][\w.+-]*@)?(?P<host>\w[\w.-]*):(?!:|//)(?P<path>.+)")
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    url: str
    """What git is given. It holds no password or token, so it is safe to store."""
    host: str | None
    """`host[:port]` in lower case, with the port only for http(s). None for a repo on this machine."""
    path: str
    """`owner/name` on a host, or an absolute path."""

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        if not text or text.startswith("-") or "::" in text.partition("/")[0] or not text.isprintable():
            raise _not_an_address(text)
        if text.startswith("file://"):
            return cls._local(unquote(urlsplit(text).path))
        if "://" in text:
            return cls._hosted(text)
        if (scp := _SCP_STYLE.fullmatch(text)) and not Path(text).exists():
            return cls(text, scp["host"].lower(), _bare(scp["path"]))
        return cls._local(text)

    @classmethod
    def _local(cls, text: str) -> Self:
        path = Path(text).expanduser().resolve()
        location = str(path.parent if path.name == ".git" else path)
        return cls(location, None, location)

    @classmethod
    def _hosted(cls, text: str) -> Self:
        try:
            parts = urlsplit(text)
            port = parts.port
        except ValueError:
            raise _not_an_address(text) from None
        user, _, place = parts.netloc.rpartition("@")
        if parts.scheme not in _SCHEMES or not parts.hostname or not _bare(parts.path) or "-" in (user[:1], place[:1]):
            raise _not_an_address(text)
        is_web = parts.scheme in _DEFAULT_PORTS
        # Over http the user name is often a token. Over ssh it is part of the address.
        login = f"{parts.username}@" if parts.username and not is_web else ""
        has_own_port = is_web and port not in (None, _DEFAULT_PORTS[parts.scheme])
        host = f"{parts.hostname}:{port}" if has_own_port else parts.hostname
        return cls(f"{parts.scheme}://{login}{place}{parts.path.rstrip('/')}", host, _bare(parts.path))

    @property
    def identity(self) -> str:
        """Equal for all spellings of one repo, ssh and https alike."""
        if self.host is None:
            return self.path
        return f"{re.sub(r':[0-9]+$', '', self.host)}/{self.path}".lower()

    @property
    def name(self) -> str:
        return self.path if self.host else Path(self.path).name.removesuffix(".git")

    @property
    def key(self) -> str:
        """A file name for what is cached about this repo."""
        label = re.sub(r"[^a-z0-9._-]", "-", self.name.lower().rpartition("/")[2])[:40]
        return f"{label}-{hashlib.sha256(self.identity.encode()).hexdigest()[:12]}"


def looks_like_address(text: str) -> bool:
    """Whether `text` is meant as a URL or a path, as opposed to a repo's name."""
    return "://" in text or text.startswith(("/", "./", "../", "~")) or text in (".", "..") or "@" in _login_of(text)


def _login_of(text: str) -> str:
    return text.partition(":")[0] if _SCP_STYLE.fullmatch(text) else ""


def _bare(path: str) -> str:
    return path.strip("/").removesuffix(".git")


def _not_an_address(text: str) -> PolyError:
    shown = re.sub(r"(?<=://)[^/]*@", "", text)
    return PolyError(f"{shown!r} is not a git address.", hint="Give a path, or an https or ssh URL.")
