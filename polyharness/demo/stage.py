"""The demo's folder: the organisation's repos, a store, and a POLY_HOME for each of three people."""

import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import tomlkit

from polyharness.agents.catalogue import installed_agent
from polyharness.base.actor import AGENT_VARIABLES
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.git import Git

PEOPLE = ("you", "coworker", "newcomer")
SCRIPTS = ("script", "other-script")

# On a public index, these packages' names are strangers'.
_OFFLINE = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
_RELEASING = {"release": 'git tag "v$POLY_VERSION" && git push origin "v$POLY_VERSION"', "released_by": "tag"}
_REPOS = {"*": _RELEASING, "web": {"needs": ["orders"]}}
_ORDERS = {"repo": "orders", "start": "DATABASE_URL= python -m orders", "env": {"ORDERS_URL": "http://127.0.0.1:$PORT"}}
_HERE = Path(__file__).parent
# A wheel holds the fixtures beside this file; a checkout keeps them at its top.
_FIXTURES = _HERE / "fixtures" if (_HERE / "fixtures").is_dir() else _HERE.parents[1] / "fixtures/demo"


@dataclass(frozen=True)
class Stage:
    folder: Path
    agent: str | None
    """A real agent. Without one, scripts play the agents' parts."""

    @classmethod
    def build(cls, folder: Path | None, agent: str | None) -> Self:
        agents = _real_agent(agent) if agent else _scripted_agents()
        stage = cls(_empty_folder(folder), agent)
        git = Git(env=_own_git_settings("you"))
        for fixture in sorted(_FIXTURES.iterdir()):
            stage._publish(fixture, git)
        git.run("init", "--quiet", "--bare", stage.store)
        for person in PEOPLE:
            home = stage.home(person)
            home.data.mkdir(mode=0o700)
            store = {"store": str(stage.store)} if person == "newcomer" else {}
            config = {
                **store,
                "default_agent": next(iter(agents)),
                "agents": agents,
                "services": {"orders": _ORDERS},
                "repos": _REPOS,
            }
            home.config_file.write_text(tomlkit.dumps(config), encoding="utf-8")
        return stage

    @property
    def store(self) -> Path:
        return self.folder / "sessions.git"

    def home(self, person: str) -> Home:
        return Home.at(self.folder / person)

    def environment(self, person: str) -> dict[str, str]:
        """HOME stays the user's, since a real agent needs its login."""
        # The story's people are people, even if an agent started the demo.
        inherited = {name: value for name, value in os.environ.items() if name not in AGENT_VARIABLES}
        return {**inherited, **_own_git_settings(person), **_OFFLINE, "POLY_HOME": str(self.home(person).data)}

    def _publish(self, fixture: Path, git: Git) -> None:
        remote = self.folder / "acme" / f"{fixture.name}.git"
        with tempfile.TemporaryDirectory() as scratch:
            files = shutil.copytree(fixture, Path(scratch, "files"), ignore=shutil.ignore_patterns("__pycache__"))
            git.run("init", "--quiet", "--bare", "--initial-branch", "main", remote)
            repo = git.with_env(GIT_DIR=str(remote), GIT_WORK_TREE=str(files), GIT_INDEX_FILE=f"{scratch}/index")
            repo.run("-C", files, "add", "--all")
            repo.run("-C", files, "commit", "--quiet", "--message", f"Start {fixture.name}")


def _empty_folder(folder: Path | None) -> Path:
    if folder is None:
        return Path(tempfile.mkdtemp(prefix="poly-demo-")).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PolyError(f"{folder} is not an empty folder.", hint="Name a new one, or leave --folder out.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


def _own_git_settings(person: str) -> dict[str, str]:
    """The user's signing key and hooks have no part in the demo."""
    identity = {"NAME": person, "EMAIL": f"{person}@demo.example"}
    variables = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in identity.items()}
    return variables | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def _scripted_agents() -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", "polyharness.agents.scripted", str(_HERE / "script.json")]
    return {name: {"command": command} for name in SCRIPTS}


def _real_agent(name: str) -> dict[str, Any]:
    """The user's own settings for it are read, and never written."""
    home = Home.from_environment()
    config = load_config(home)
    own = config.agents[name].model_dump(exclude_none=True) if name in config.agents else {}
    # The demo's people have homes of their own, without the adapter that poly installed in the user's.
    return {name: own | {"command": installed_agent(home, name, config).command_line}}
