"""What one capture tells the next, so that its cost follows what has changed. Losing it only costs time."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self


@dataclass
class CaptureCache:
    checkout: int
    """The inode of its folder. Several checkouts can use one folder of objects."""
    compared_until: int = 0
    """A file that has not changed since this time holds what git would write, unless it is among `unsettled`."""
    unsettled: list[str] = field(default_factory=list)
    anchors: dict[str, str] = field(default_factory=dict)
    """By the commits that it was worked out from."""

    @classmethod
    def read(cls, objects: Path, checkout: Path) -> Self:
        inode = checkout.stat().st_ino
        with suppress(OSError, ValueError, TypeError):
            if (memo := cls(**json.loads((objects / "memo.json").read_bytes()))).checkout == inode:
                return memo
        return cls(inode)

    def write(self, objects: Path) -> None:
        with suppress(OSError):
            (objects / "memo.json").write_text(json.dumps(asdict(self)))
