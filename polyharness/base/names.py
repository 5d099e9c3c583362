"""Finding a repo by what a person calls it."""

from collections.abc import Collection, Mapping

from polyharness.base.errors import PolyError


def names_meant(text: str, names: Collection[str], addresses: Mapping[str, str] | None = None) -> list[str]:
    """The name itself, else those that differ only in case, else those whose name or address ends in `/text`."""
    if text in names:
        return [text]
    wanted = text.casefold().rstrip("/")
    return [name for name in names if name.casefold() == wanted] or [
        name
        for name in names
        if name.casefold().endswith(f"/{wanted}") or (addresses and addresses[name].endswith(f"/{wanted}"))
    ]


def name_meant(text: str, names: Collection[str]) -> str | None:
    if len(found := names_meant(text, names)) > 1:
        raise PolyError(f"{text} matches more than one repo.", hint=f"Use one of: {', '.join(found)}.")
    return found[0] if found else None
