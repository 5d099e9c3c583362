"""Where a store is, however that was spelled."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from polyharness.base.errors import PolyError
from polyharness.repos.address import Address

IN_USE = "in-use"
"""The suffix of the lock file that all users of a store's cache share. Its time is that of the last use."""
FILE_SUFFIX = ".poly"
_BUCKET_URL = re.compile(r"s3://[\w][\w.-]*(/[\w=+@-][\w.=+@-]*)*")


@dataclass(frozen=True)
class Location:
    """Two are equal when they name one store, as its ssh and https URLs do."""

    kind: Literal["git", "s3", "file"]
    identity: str
    url: str = field(compare=False)
    """It holds no credentials."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if (text := text.strip()).startswith("s3://"):
            if not _BUCKET_URL.fullmatch(url := text.rstrip("/")):
                raise PolyError(
                    "That is not a bucket's URL.", hint="Write it as s3://bucket/prefix, with no key in it."
                )
            return cls("s3", url, url)
        address = Address.parse(text)
        is_file = address.host is None and (address.url.endswith(FILE_SUFFIX) or Path(address.url).is_file())
        return cls("file" if is_file else "git", address.identity, address.url)

    @property
    def is_on_disk(self) -> bool:
        return Path(self.url).is_absolute()

    @property
    def key(self) -> str:
        """A file name for what is cached about this store."""
        return hashlib.sha256(self.identity.encode(errors="replace")).hexdigest()[:16]
