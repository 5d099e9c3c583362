"""Commands started together on one home. Any order is right; whichever it was, nothing may be lost or damaged."""

import json
import tomllib

import pytest

from tests.support.org import commit, git, write
from tests.support.sessions import open_session
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow


def at_once(machine, *commands, may_refuse=False):
    running = [machine.start(*command, "--json") for command in commands]
    results = []
    for command, process in zip(commands, running, strict=True):
        out, err = process.communicate()
        assert "Traceback" not in err, (command, err)
        assert process.returncode in ((0, 1) if may_refuse else (0,)), (command, out, err)
        results.append(json.loads(out))
    return results


@pytest.mark.exhaustive
def test_config_sources_index_and_mirrors(machine, org, tmp_path):
    urls = [org.add(name, needs=["ui"]) for name in ("ui", "web", "api")]
    at_once(
        machine,
        *(["index", url] for url in urls),
        *(["init", "--store", tmp_path / f"{name}.git", "--name", name, "--yes"] for name in "abc"),
        *(["new", name, "--repo", urls[0], "--no-setup"] for name in ("one", "two")),
        ["clean", "--older-than", "0", "--yes"],
        ["list"],
    )
    assert sorted(tomllib.loads(machine.home.config_file.read_text())["stores"]) == ["a", "b", "c"]
    assert machine.json("affected", "ui")["waves"] == [["api", "web"]]
    sessions = machine.json("list")["sessions"]
    assert len(sessions) == 2
    for session in sessions:
        git(session["repos"][0]["path"], "fsck", "--strict")


def test_one_session(machine, org):
    local = open_session(machine, org.add("ui"), org.add("web"))
    commit(local.workspace / "ui", {"committed.py": "x"})
    write(local.workspace / "ui", {"loose.py": "y"})
    latest = org.push("ui", {"theirs.py": "z"})
    commands = [["update"], ["update"], ["remove", "web"], ["add", org.add("api"), "--no-setup"], ["diff", "-r", "ui"]]
    commands += [["plan", "--add", text] for text in "abc"] + [["note", text] for text in "ab"]
    at_once(machine, *([*command, "-s", "work"] for command in commands))

    session = local.state()
    assert (sorted(session.repos), session.repo("ui").base_sha) == (["api", "ui"], latest)
    assert sorted(step.text for step in session.plan.steps) == ["a", "b", "c"]
    assert len(session.notes) == 2
    assert git(local.workspace / "ui", "status", "--short") == "?? loose.py"
    assert git(local.workspace / "ui", "log", "--format=%s", f"{latest}..") == "Change"


@pytest.mark.exhaustive
def test_stores_lessons_imports_and_search(machine, org, tmp_path):
    machine.configure(store=str(tmp_path / "store.git"), repos=ALL_AGREED)
    for name in ("one", "two"):
        write(open_session(machine, org.add(name), name=name).workspace / name, {"new.py": name})
        write(tmp_path, {f"{name}.jsonl": json.dumps({"id": name, "title": f"button record {name}"})})
    at_once(
        machine,
        *(["share", "-s", name] for name in ("one", "one", "two")),
        *(["lesson", "add", f"The button lesson about {topic}"] for topic in ("colours", "snapshots")),
        *(["import", "--records", tmp_path / f"{name}.jsonl"] for name in ("one", "one", "two")),
        *(["sync"], ["sync"], ["search", "button"], ["search", "button"]),
    )
    hits = machine.json("search", "button", "--no-abstain")["results"]
    assert sorted(hit["kind"] for hit in hits) == ["lesson", "lesson", "record", "record", "session", "session"]
    git(tmp_path / "store.git", "fsck", "--strict")


@pytest.mark.exhaustive
def test_resuming_closing_and_cleaning(machine, new_machine, org, tmp_path):
    machine.configure(store=str(tmp_path / "store.git"), repos=ALL_AGREED)
    write(open_session(machine, org.add("ui")).workspace / "ui", {"new.py": "work"})
    resume = ["resume", machine.json("share", "-s", "work")["link"], "--no-setup", "--no-launch"]
    coworker, clean = new_machine("coworker"), ["clean", "--older-than", "0", "--yes"]

    first, second, _ = at_once(coworker, resume, resume, clean)
    assert first["path"] == second["path"]
    others = (["note", "Late", "-s", "work"], ["update", "-s", "work"], ["show", "work"], ["share", "-s", "work"])
    at_once(coworker, ["close", "work"], ["close", "work"], resume, clean, *others, may_refuse=True)

    checkout = coworker.json(*resume)["repos"][0]["path"]
    assert git(checkout, "status", "--short") == "?? new.py"
    assert [note["text"] for note in coworker.json("show", "work")["notes"]] == ["Late"]
    assert len(list(coworker.home.workspaces.iterdir())) == 1
