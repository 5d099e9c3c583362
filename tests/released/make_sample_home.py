"""Writes the sample of a whole home folder, what poly answered there, and one event of every kind.

Run `pytest tests/released/make_sample_home.py` once when a format is introduced. Released samples never change.
"""

import json
import re
import shutil
import sys
import tarfile
import types
import typing
from pathlib import Path

from pydantic import BaseModel

from polyharness.session.events import FORMAT, Event
from tests.handoff.test_sample_stores import HOST, point_host_at
from tests.released.test_sample_home import QUESTIONS, ROOT, SAMPLES
from tests.support.machine import Machine
from tests.support.org import Org, commit, git, write
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.surface import descendants

TEAM_CONFIG = '[repos."*"]\nsetup = "true"\nlink = "true"\nlink_proof = "true"\ntest = "test ! -e broken"\n'
PLAN = {"steps": [{"repo": "ui", "text": "Turn it blue"}]}
SCRIPT = (
    rule({"call": "set_plan", "arguments": PLAN}, {"call": "delegate", "arguments": {"repo": "ui", "task": "Blue"}},
         {"call": "wait"}, "It is blue.", when="Go", repo="lead"),
    rule({"write": "button.py", "text": "colour = 'blue'\n", "ask": True},
         {"usage": {"input": 900, "output": 100, "usd": 0.25}}, "Done.", repo="ui"),
    rule("Noted."),
)  # fmt: skip


def test_make_the_sample(system_programs):
    folder = SAMPLES / f"format-{FORMAT}"
    folder.mkdir(parents=True)
    machine = Machine(ROOT, system_programs)
    try:
        org = Org(ROOT / "org")
        point_host_at(machine, org.remotes)
        _work(machine, org)
        answers = {question: json.loads(machine.poly(*question.split(), "--json").stdout) for question in QUESTIONS}
        (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
        config = machine.home.config_file
        config.write_text(config.read_text().replace(sys.executable, "python"))
        with tarfile.open(folder / "home.tar.xz", "w:xz") as archive:
            for name in ("poly", "org/remotes", ".gitconfig"):
                archive.add(ROOT / name, name, filter=_packed)
    finally:
        machine.switch_off()
        shutil.rmtree(ROOT)
    events = sorted(_filled(kind).model_dump_json() for kind in descendants(Event) if _kind(kind))
    (folder / "events.jsonl").write_text("".join(f"{line}\n" for line in events))


def _work(machine, org):
    org.add("ui", {"pyproject.toml": '[project]\nname = "ui"\nversion = "1.0.0"\n', "button.py": "colour = 'red'\n"})
    org.add("shop", needs=["ui>=1,<2"])
    org.add("docs", {"README.md": "Docs\n"})
    org.add_empty("sessions")
    ScriptedAgent(machine, *SCRIPT, load_session=True)
    write(
        ROOT, {"team.toml": TEAM_CONFIG, "design.txt": "Round corners\n", "wiki/buttons.md": "# Buttons\nAre flat.\n"}
    )
    machine.poly("init", "--store", f"{HOST}sessions.git", "--yes")
    machine.poly("index", *(f"{HOST}{name}.git" for name in ("ui", "shop", "docs")))
    machine.poly("team", "publish", "--config", "team.toml")
    machine.poly("team", "accept", "--yes")
    machine.poly("import", "--markdown", "wiki")
    machine.poly("lesson", "add", "Buttons need a label", "--when", "adding a button")

    commit(_open(machine, "landed", "--repo=docs", "Greet the reader") / "docs", {"README.md": "Hello\n"})
    for command in ("verify", "pr --yes", "land --yes"):
        machine.poly(*command.split(), "-s", "landed")

    write(_open(machine, "closed", "--repo=docs", "Draft a guide") / "docs", {"guide.md": "A draft\n"})
    machine.poly("share", "-s", "closed")
    machine.poly("close", "-s", "closed")

    rollout = ("--name", "owners", "--script", "echo '* @acme/web' > CODEOWNERS", "--all", "--canaries=1")
    machine.poly("rollout", *rollout, code=8)

    shop = _open(machine, "open", "--affected=ui", "Change the button") / "shop"
    machine.poly("run", "-s", "open", "--approve=edits", "--budget=5", "Go")
    commit(shop, {"cart.py": "items = []\n"}, "Add a cart")
    write(shop, {"staged.txt": "staged\n"})
    git(shop, "add", "staged.txt")
    write(shop, {"untracked.txt": "untracked\n"})
    machine.poly("note", "-s", "open", "--kind=decision", "Blue tests better")
    machine.poly("file", "add", "-s", "open", "design.txt")
    for command in ("review --mark ui/button.py", "verify", "share", "stop"):
        machine.poly(*command.split(), "-s", "open")
    machine.poly("sync")


def _open(machine, name, repos, intent):
    return Path(machine.json("new", name, repos, "--intent", intent, "--no-launch")["path"])


def _packed(member):
    """Environments and git's sample hooks are other people's code, and belong to the machine that made them."""
    if member.name.endswith((".sample", "/.venv", "/cache/verify")):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _kind(event):
    return isinstance(event.model_fields["kind"].default, str)


def _filled(kind, pattern=None):
    """A value of that type, with every optional part present."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return _filled(arguments[0], pattern or next(filter(None, map(_pattern, arguments[1:])), None))
    if origin is typing.Literal:
        return arguments[0]
    if origin is dict:
        return {_filled(arguments[0]): _filled(arguments[1])}
    if origin:
        return [_filled(one) for one in arguments if one is not ...]
    if issubclass(kind, BaseModel):
        return kind(**{name: _filled(field.annotation, _pattern(field)) for name, field in kind.model_fields.items()})
    if kind is not str:
        return kind(1)
    return next(
        text
        for text in ("text", "1.0.0", "https://git.example/a", *("a" * n for n in (12, 16, 40, 64)))
        if re.search(pattern or "", text)
    )


def _pattern(field):
    return next(filter(None, (getattr(rule, "pattern", None) for rule in getattr(field, "metadata", ()))), None)
