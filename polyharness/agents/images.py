"""Images in a prompt. Each is named in its text, so it travels with drafts, the queue and earlier prompts."""

import re
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import size

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")

_MARK = re.compile(r"\[Image: (/[^\n]+?\.(?i:png|jpe?g|gif|webp))\]")
_QUOTED = re.compile(r"(?m)^>.*|^(`{3,})(?s:.*)^\1$")
_SIGNS = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}
_LARGEST = 20_000_000


@dataclass(frozen=True)
class Image:
    content: bytes
    media_type: str


def mark_for(file: Path) -> str:
    return f"[Image: {file}]"


def images_in(prompt: str) -> list[Image]:
    """Not those that are named in quoted code or output, which someone else may have written."""
    return [_read(Path(name)) for name in dict.fromkeys(_MARK.findall(_QUOTED.sub("", prompt)))]


def with_short_marks(prompt: str) -> str:
    return _MARK.sub(lambda found: f"[Image: {Path(found[1]).name}]", prompt)


def _read(file: Path) -> Image:
    hint = "Attach another, or remove it from the prompt."
    if not file.is_file():
        raise PolyError(f"The image {file} does not exist.", hint=hint)
    if file.stat().st_size > _LARGEST:
        raise PolyError(f"The image {file} is larger than {size(_LARGEST)}.", hint=hint)
    content = file.read_bytes()
    if not (kind := next((kind for sign, kind in _SIGNS.items() if content.startswith(sign)), None)):
        raise PolyError(f"{file} is not a PNG, JPEG, GIF or WebP image.", hint=hint)
    return Image(content, kind)
