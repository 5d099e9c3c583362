"""An organisation of real git repos: bare remotes in one folder."""

import json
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
    def __init__(self, root):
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
        self.add_empty(name, branch)
        git(self.clones, "init", "--quiet", "--initial-branch", branch, name)
        git(self.clones / name, "remote", "add", "origin", self.url(name))
        self.push(name, {"pyproject.toml": pyproject(name, version, needs)} if files is None else files, "Start")
        return self.url(name)

    def push(self, name, files, message="Change", *, tag=None):
        """Someone else commits to the default branch. Returns the new SHA."""
        sha = commit(self.clones / name, files, message)
        if tag:
            git(self.clones / name, "tag", tag)
        git(self.clones / name, "push", "--quiet", "--tags", "origin", "HEAD")
        return sha
