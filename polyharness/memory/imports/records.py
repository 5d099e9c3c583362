"""A file of JSON Lines that the user made, from a tracker or anything else."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.memory.document import Document
from polyharness.memory.imports.importer import Imported

_SHAPE = (
    'Each line must be one JSON object, such as {"id": "1", "repo": "acme/ui", "title": "Fix the button"}. `jq -c '
    "'.[]'` converts an array to such lines."
)
_LONGEST_TITLE = 300


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    id: str = Field(min_length=1, max_length=500)
    repo: str | None = None
    title: str | None = None
    description: str | None = None
    paths: list[str] | str | None = None


@dataclass(frozen=True)
class RecordsImporter:
    path: Path
    source = "records"  # One archive for all files, so that a moved or merged file makes no duplicates.
    mirrors = False

    def documents(self, revisions: Mapping[str, str | None], report: Imported) -> Iterator[Document]:
        if not self.path.exists() or self.path.is_dir():
            raise PolyError(f"There is no file {self.path}.", hint="Give --records a file of JSON Lines.")
        found = False
        with self.path.open("rb") as file:
            encoding = json.detect_encoding(file.peek(4))  # A pipe can be read only once.
            for number, line in enumerate(TextIOWrapper(file, encoding, "replace"), start=1):
                if not line.strip():
                    continue
                if isinstance(result := _parse(line), str):
                    report.skip(result, f"{self.path.name}:{number}")
                else:
                    found = True
                    yield result
        if report.skipped and not found:
            first = report.skipped[0]
            raise PolyError(f"{self.path} has no usable record ({first.names[0]}: {first.reason}).", hint=_SHAPE)


def _parse(line: str) -> Document | str:
    """A document, or the reason why the line is none."""
    try:
        # Written out again, so that an escape for half a surrogate pair becomes a question mark.
        row = _Row.model_validate_json(
            json.dumps(json.loads(line.rstrip().removesuffix(",")), ensure_ascii=False).encode(errors="replace")
        )
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        return f"a missing or wrong {place[0]}" if place else "not a JSON object"
    except (ValueError, RecursionError):
        return "not JSON, or cut off"
    heading, description = (row.title or "").strip(), (row.description or "").strip()
    if not (heading or description):
        return "no title or description"
    return Document(
        id=row.id,
        kind="record",
        title=heading or shorten(description, _LONGEST_TITLE),
        text=description,
        repos=[row.repo] if row.repo else [],
        paths=[row.paths] if isinstance(row.paths, str) else row.paths or [],
    )
