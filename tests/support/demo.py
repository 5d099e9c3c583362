"""The demo's organisation and script, for tests that tell its story with real agents."""

import json
from pathlib import Path

from tests.support.model import Call, Say, Write

CHECKOUT = Path(__file__).parents[2]
FIXTURES = CHECKOUT / "fixtures/demo"
REPOS = ("ui", "module-one", "module-two", "platform")
DECISION = "primary= stays until 2.0: module-one passes it, and a minor release must not break callers"
_BREAKING = [
    ("ui/ui/__init__.py", "primary: bool = False", 'variant: str = "plain"'),
    ("ui/ui/__init__.py", '"primary" if primary else "plain"', "variant"),
    ("ui/pyproject.toml", "1.4.0", "2.0.0"),
    ("module-one/module_one/__init__.py", "primary=True", 'variant="primary"'),
    ("module-one/pyproject.toml", "1.1.0", "1.2.0"),
]


def files_of(repo):
    paths = (path for path in (FIXTURES / repo).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(FIXTURES / repo)): path.read_text() for path in paths}


def add_demo_repos(org):
    for repo in REPOS:
        org.add(repo, files_of(repo))


def break_the_button(workspace):
    """Make ui 2.0.0, and adapt module-one to it."""
    for file, old, new in _BREAKING:
        (workspace / file).write_text((workspace / file).read_text().replace(old, new))


def teach_demo_script(model):
    """The script's rules stand in the story's order, so each edit starts from the one before."""
    files = {repo: files_of(repo) for repo in (*REPOS, "orders", "web")}
    for rule in json.loads((CHECKOUT / "polyharness/demo/script.json").read_text())["rules"]:
        if "when" in rule:
            model.when(rule["when"], *(_model_step(step, files.get(rule["repo"])) for step in rule["steps"]))


def _model_step(step, files):
    if path := step.get("replace"):
        assert step["old"] in files[path]
        files[path] = files[path].replace(step["old"], step["new"])
        return Write(path, files[path])
    if tool := step.get("call"):
        return Call(tool, step.get("arguments", {}), repeat_while="pending: wait" if tool == "wait" else None)
    return Say(step["say"])
