"""An organisation of real git repos: bare remotes in one folder."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(folder, files):
    """Write text or bytes by relative path. None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(folder, files, message="Change"):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def pyproject(name, version="1.0.0", needs=()):
    return f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = {json.dumps(list(needs))}\n'


class Org:
    def __init__(self, root, built=None):
        """`built` is a folder of the repos that tests have added so far, to copy from."""
        self._built = built
        self.remotes = root / "remotes"
        self.clones = root / "clones"
        self.remotes.mkdir(parents=True)
        self.clones.mkdir()

    def url(self, name):
        return str(self.remotes / f"{name}.git")

    def add_empty(self, name, branch="main"):
        git(self.remotes, "init", "--quiet", "--bare", "--initial-branch", branch, self.url(name))
        return self.url(name)

    def add(self, name, files=None, *, version="1.0.0", needs=(), branch="main"):
        """A repo with `files`, or else a Python project that `needs` some requirements. Returns its URL."""
        files = {"pyproject.toml": pyproject(name, version, needs)} if files is None else files
        if self._built and not Path(self.url(name)).exists():
            self._copy(name, files, branch)
        else:
            self._build(name, files, branch)
        return self.url(name)

    def _copy(self, name, files, branch):
        """It saves the dozen git processes that build a repo."""
        settings = Path.home() / ".gitconfig"
        variables = {key: value for key, value in os.environ.items() if key.startswith("GIT_")}
        recipe = repr([name, files, branch, settings.exists() and settings.read_text(), variables])
        folder = self._built / hashlib.sha256(recipe.encode()).hexdigest()
        if not folder.exists():
            Org(folder)._build(name, files, branch)
        shutil.copytree(folder / f"remotes/{name}.git", self.url(name))
        config = shutil.copytree(folder / "clones" / name, self.clones / name) / ".git/config"
        config.write_text(config.read_text().replace(str(folder / "remotes"), str(self.remotes)))

    def _build(self, name, files, branch):
        self.add_empty(name, branch)
        git(self.clones, "init", "--quiet", "--initial-branch", branch, name)
        git(self.clones / name, "remote", "add", "origin", self.url(name))
        self.push(name, files, "Start")

    def push(self, name, files, message="Change", *, tag=None):
        """Someone else commits to the default branch. Returns the new SHA."""
        sha = commit(self.clones / name, files, message)
        if tag:
            git(self.clones / name, "tag", tag)
        git(self.clones / name, "push", "--quiet", "--tags", "origin", "HEAD")
        return sha
