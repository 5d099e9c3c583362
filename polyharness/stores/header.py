"""An entry's header: the JSON object that holds its format and its summary, and outside git its list of files."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from polyharness.stores.interface import FORMAT, DamagedError, Entry, StoredFile, is_path

_SHA256 = re.compile("[0-9a-f]{64}")


def encode_header(key: str, summary: Mapping[str, Any], **more: object) -> bytes:
    if not is_path(key):
        raise ValueError(f"{key!r} cannot be a key in a store")
    return json.dumps({"format": FORMAT, "summary": summary, **more}, separators=(",", ":")).encode()


def decode_entry(key: str, version: str, header: bytes) -> Entry:
    fields = _fields(header)
    if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
        return Entry(key, version, {}, "newer")
    if fields.get("format") != FORMAT or not isinstance(fields.get("summary"), dict):
        return Entry(key, version, {}, "damaged")
    return Entry(key, version, fields["summary"])


def decode_files(key: str, header: bytes) -> list[StoredFile]:
    files = _fields(header).get("files")
    if not isinstance(files, dict) or not all(is_path(n) and _SHA256.fullmatch(str(id)) for n, id in files.items()):
        raise DamagedError(f"The store's entry {key}", "its list of files cannot be read")
    return [StoredFile(key, name, id) for name, id in sorted(files.items())]


def content_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def verified(file: StoredFile, content: bytes | None) -> bytes:
    if content is None or content_id(content) != file.id:
        reason = "it is missing" if content is None else "it does not match its hash"
        raise DamagedError(f"The stored file {file.key}/{file.name}", reason)
    return content


def _fields(header: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(header)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
