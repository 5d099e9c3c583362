"""Past work to search in, and the real embedding model."""

import json
import sys

from polyharness.base.job import Progress
from polyharness.memory import embedding
from polyharness.memory.importing import import_sources
from polyharness.memory.search import search
from tests.support import tools
from tests.support.stores import ALL_AGREED

_DOWNLOAD = """import sys, huggingface_hub as hub
for name in sys.argv[3:-1]: hub.hf_hub_download(sys.argv[1], name, revision=sys.argv[2], cache_dir=sys.argv[-1])"""


class Notices(Progress):
    def __init__(self):
        self.all = []

    def notice(self, text):
        self.all.append(text)


def model_cache():
    """A Hugging Face cache that holds the model."""
    model = [embedding.REPOSITORY, embedding.REVISION, *embedding.FILES]
    return tools.cached(model, lambda prefix: [[sys.executable, "-c", _DOWNLOAD, *model, prefix]])


def install_model(machine):
    [folder] = model_cache().glob("models--*/snapshots/*")
    machine.configure(search={"model_folder": str(folder)})


def record(id, title, description="", repo="acme/api", paths=()):
    return {"id": id, "repo": repo, "title": title, "description": description, "paths": list(paths)}


def write_records(machine, *records):
    path = machine.root / "records.jsonl"
    path.write_text("".join(json.dumps(one) + "\n" for one in records))
    return path


def import_records(machine, *records):
    return import_sources(machine.home, records=[write_records(machine, *records)]).imported[0]


def found(home, query, **options):
    return [hit.id for hit in search(home, query, **options).results]


def share_a_store(*machines):
    """One git store in a folder, set on every machine. It is asked only by `poly sync` and on the first search."""
    store = str(machines[0].root / "store.git")
    for machine in machines:
        machine.configure(store=store, repos=ALL_AGREED)
    return store


def claude_history(machine, folder, exchanges, name="first"):
    """A transcript of prompts and answers, in the few records that Claude Code's reader needs."""
    path = machine.root / ".claude/projects/work" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    envelope = {"sessionId": name, "cwd": str(folder), "timestamp": "2026-03-01T10:00:00Z"}
    with path.open("w") as file:
        for number, (prompt, answer) in enumerate(exchanges):
            reply = {"id": str(number), "content": [{"type": "text", "text": answer}], "stop_reason": "end_turn"}
            file.write(json.dumps(envelope | {"type": "user", "message": {"content": prompt}}) + "\n")
            file.write(json.dumps(envelope | {"type": "assistant", "message": reply}) + "\n")
    return path
