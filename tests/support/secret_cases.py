"""The cases in fixtures/secrets, with made-up values filled in.

The rules were written with these in view, but not with those under `unseen/`. Those are only for measuring.
"""

import base64
import random
import re
import string
import uuid
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "fixtures/secrets"
WORDS = ["amber", "walrus", "copper", "meadow", "lantern", "orbit", "velvet", "harbor", "maple", "tundra", "falcon"]


def cases(kind, seed=0, folder=FOLDER):
    """Those of `kind`, "secret" or "harmless", as the benchmark reads them."""
    chance = random.Random(seed)
    for line in (folder / f"{kind}.txt").read_text(encoding="utf-8").splitlines()[1:]:
        path, _, template = line.replace("⏎", "\n").replace("␛", "\x1b").rpartition(" ▸ ")
        values = _values(chance)
        names = [name for name in re.findall("«(.*?)»", template) if name != "salt"]
        text = re.sub("«(.*?)»", lambda found, values=values: values[found[1]], template)
        yield {"text": text, "secret": values[names[0]] if kind == "secret" else None, "path": path or None}


def _values(chance):
    def some(alphabet, length):
        return "".join(chance.choices(alphabet, k=length))

    mixed, word, year = string.ascii_letters + string.digits, chance.choice(WORDS), chance.randrange(1990, 2030)
    passwords = [f"{word.title()}{year}!x", f"{some(mixed, 6)}#7{some(mixed, 7)}", f"{word}-Bl4ck-{year}"]
    return {
        "password": chance.choice([*passwords, f"q7{some(mixed, 12)}"]),
        "short": f"{word}{chance.randrange(10, 99)}",
        "letters": some("bcdfghjkmnpqrstvwxz", 12),
        "phrase": "-".join(chance.sample(WORDS, 4)),
        "words": " ".join(chance.choices(WORDS, k=12)),
        "key": f"k7{some(mixed, 30)}",
        "hex": some("0123456789abcdef", 32),
        "sample": f"{some(string.ascii_uppercase, 8)}7EXAMPLE",
        "mask": "x" * 36,
        "salt": some(mixed, 8),
        "base64": base64.b64encode(chance.randbytes(32)).decode(),
        "basic": base64.b64encode(f"deploy:{passwords[0]}".encode()).decode(),
        "uuid": str(uuid.UUID(bytes=chance.randbytes(16), version=4)),
    }
