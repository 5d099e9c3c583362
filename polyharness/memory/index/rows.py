"""A passage's row number holds its document's number, so a document's passages are one range and need no join."""

ORDINAL_BITS = 24
LAST_ORDINAL = 2**ORDINAL_BITS - 1


def row_of(document: int, ordinal: int) -> int:
    return document << ORDINAL_BITS | ordinal


def document_of(row: int) -> int:
    return row >> ORDINAL_BITS
