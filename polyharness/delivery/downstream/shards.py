"""Spreading the consumers over a CI matrix, and making one result of what its jobs leave."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from polyharness.base.errors import UsageError
from polyharness.base.text import listed, plural
from polyharness.delivery.downstream.result import Downstream, Shard, in_order, state_of

_MOST_SHARDS = 1000
_AGAIN = "Run all the shards again."


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARDS:
        raise UsageError(f"{text!r} is not a shard.", hint="Write --shard I/N, where I runs from 1 to N, as in 2/4.")
    return int(found[1]), int(found[2])


def share_of(identities: Collection[str], index: int, count: int) -> set[str]:
    """Not by the alphabet: the shards' public consumers would show between which names a private one lies."""
    return set(sorted(identities, key=lambda one: hashlib.sha256(one.encode()).digest())[index - 1 :: count])


def shard_of(identities: Collection[str], index: int, count: int, commit: str) -> Shard:
    """The fingerprint is public, so it is slow to guess from, and impossible where the shards share a secret."""
    names, salt = "\n".join(sorted(identities)), commit + os.environ.get("POLY_SHARD_KEY", "")
    fingerprint = hashlib.scrypt(names.encode(), salt=salt.encode(errors="replace"), n=2**14, r=8, p=2, dklen=8)
    return Shard(index, count, len(identities), fingerprint.hex())


def combine(paths: Sequence[Path], *, head: str | None, checked_out: Mapping[str, str]) -> Downstream:
    """This job may know its pull request's `head`, or the commit of a repo that it has `checked_out`."""
    results, gaps = [], []
    for number, file in enumerate(_files(paths), start=1):
        try:
            results.append(TypeAdapter(Downstream).validate_python(json.loads(file.read_bytes())))
        except (OSError, ValueError, RecursionError):
            gaps.append(f"File {number}, {file.name}, is not a result that this version of poly can read.")
    current = [one for one in results if _is_about(one, head, checked_out)]
    if stale := len(results) - len(current):
        gaps.append(f"{plural(stale, 'result')} did not test this job's commit. {_AGAIN}")
    if not current:
        return Downstream("incomplete", None, [], [*gaps, "No shard saved a result. See the logs of their jobs."])
    first = current[0]
    agreeing = [one for one in current if one.tested == first.tested]
    if len(agreeing) < len(current):
        gaps.append(f"The shards did not all test the same change against the same base. {_AGAIN}")
    shards = {
        index: [one for one in agreeing if _place(one).index == index] for index in range(1, _place(first).count + 1)
    }
    gaps += _faults([_place(one) for one in agreeing], shards)
    consumers = [consumer for one in _each_once(agreeing) for consumer in one.consumers]
    if not gaps and len(consumers) != _place(first).consumers:
        gaps.append(f"The shards report on {len(consumers)} of {plural(_place(first).consumers, 'consumer')}. {_AGAIN}")
    gaps = list(dict.fromkeys([*gaps, *(gap for one in agreeing for gap in one.gaps)]))
    notes = list(dict.fromkeys(note for one in agreeing for note in one.notes))
    audience = next(one for one in ("private", "internal", "public") if one in {each.audience for each in agreeing})
    return replace(
        first,
        state=state_of(consumers, gaps),
        consumers=in_order(consumers),
        gaps=gaps,
        notes=notes,
        shard=None,
        audience=audience,
    )


def _files(paths: Sequence[Path]) -> list[Path]:
    """One that is not there is a shard that left nothing, which is for the result to say."""
    found = (sorted(path.rglob("*.json")) if path.is_dir() else [path] * path.exists() for path in paths)
    return list(dict.fromkeys(file.resolve() for files in found for file in files))


def _is_about(result: Downstream, head: str | None, checked_out: Mapping[str, str]) -> bool:
    if result.tested is None or not 1 <= _place(result).index <= _place(result).count <= _MOST_SHARDS:
        return False
    return (
        head == result.tested.pull_head
        if head
        else checked_out.get(result.tested.upstream) in (None, result.tested.commit)
    )


def _place(result: Downstream) -> Shard:
    return result.shard or Shard(1, 1, len(result.consumers), "")


def _faults(places: list[Shard], shards: dict[int, list[Downstream]]) -> Iterator[str]:
    if len({one.count for one in places}) > 1:
        yield f"The shards disagree on how many of them there are. {_AGAIN}"
    elif len({(one.consumers, one.fingerprint) for one in places}) > 1:
        yield f"The list of consumers changed between the shards, so some may have been left out. {_AGAIN}"
    if missing := [str(index) for index, results in shards.items() if not results]:
        which = "shard" if len(missing) == 1 else "shards"
        yield f"There is no result from {which} {listed(missing)} of {len(shards)}."
    if twice := [str(index) for index, results in shards.items() if any(one != results[0] for one in results)]:
        yield f"There are different results for shard {listed(twice)}. Keep only those of the last attempt."


def _each_once(results: list[Downstream]) -> list[Downstream]:
    return [one for number, one in enumerate(results) if one not in results[:number]]
