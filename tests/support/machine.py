"""A person's machine: a throwaway home, an environment built from nothing, and the installed `poly`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import tomlkit

from polyharness.base.home import Home
from tests.json_documents import check_document
from tests.support import warm
from tests.support.scratch import SCRATCH
from tests.support.tools import CACHE, SCANNER_RULES, conda_tool

POLY = Path(sys.executable).with_name("poly")
STARTS_COLD = os.environ.get("POLY_TEST_COLD") == "1" or "PYTEST_VERSION" not in os.environ  # Benchmarks time it.
AGENT_PROGRAMS = ("amp", "claude", "codex", "copilot", "cursor", "gemini", "goose", "kimi", "opencode", "qwen")
# Not every machine has these, so a test must ask tools.py for them, which can skip it.
_TOOLCHAINS = ("node", "npm", "npx", "corepack", "yarn", "pnpm", "bun", "java", "mvn", "go", "cargo", "rustc", "uv")
_TOOLCHAINS += ("ruby", "gem", "bundle", "php", "composer", "phpunit", "dotnet", "gradle", "bwrap")
_NO_UPKEEP = "[maintenance]\nauto = false\n[receive]\nautogc = false\n"  # One process less for each commit and push.


def link_system_programs(folder):
    """Fill `folder` with the system's programs, less any coding agent or toolchain, to serve as the only PATH."""
    folder.mkdir(parents=True, exist_ok=True)
    programs = {path.name: path for place in ("/bin", "/usr/bin") for path in Path(place).iterdir()}
    programs["git"] = Path(shutil.which("git"))
    programs["python"] = programs["python3"] = Path(sys.executable).resolve()
    programs["poly"] = POLY
    for name, path in programs.items():
        if not name.startswith(AGENT_PROGRAMS) and name not in _TOOLCHAINS:
            (folder / name).symlink_to(path)
    return folder


class Machine:
    def __init__(self, root, system_programs, person="dev", *, starts_cold=False):
        self.root = root
        self.starts_cold = starts_cold or STARTS_COLD
        self.bin = root / "bin"
        self.bin.mkdir(parents=True)
        # Socket paths are limited to about 100 bytes, which pytest's own folders can exceed.
        self.tmp = Path(tempfile.mkdtemp(prefix="poly-", dir=SCRATCH))
        self.home = Home.at(root / "poly")
        self._writable = []
        self.env = {
            "HOME": str(root),
            "POLY_HOME": str(self.home.data),
            "PATH": f"{self.bin}{os.pathsep}{system_programs}",
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            "TERM": "dumb",
            "GIT_CONFIG_NOSYSTEM": "1",
            "POLY_SANDBOX": "off",
            "DO_NOT_TRACK": "1",
            "NO_BROWSER": "1",
            "HF_HUB_OFFLINE": "1",
            "NODE_COMPILE_CACHE": str(CACHE / "node-code"),
            **SCANNER_RULES,
        }
        upkeep = "" if self.starts_cold else _NO_UPKEEP
        (root / ".gitconfig").write_text(f"[user]\nname = {person}\nemail = {person}@git.example\n{upkeep}")

    def poly(self, *arguments, code=0, cwd=None, stdin="", env=None):
        """Run the command and check its exit code. A traceback always fails the test."""
        command, place = [POLY, *map(str, arguments)], {"env": self.env | (env or {}), "cwd": cwd or self.root}
        # Python reads some variables only as it starts.
        if self.starts_cold or any(name.startswith("PYTHON") for name in place["env"]):
            done = subprocess.run(command, input=stdin, capture_output=True, text=True, **place)
        else:
            done = warm.run(command, stdin=stdin, **place)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert done.returncode == code, f"poly {arguments} exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, command, *arguments, **options):
        """`command` can hold a subcommand too, as in "store copy"."""
        document = json.loads(self.poly(*command.split(), "--json", *arguments, **options).stdout)
        check_document([*command.split(), *map(str, arguments)], document)
        return document

    def start(self, *arguments, cwd=None):
        """The installed command, still running."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([POLY, *map(str, arguments)], env=self.env, cwd=cwd or self.root, text=True, **pipes)

    def warm_the_shell(self):
        """Let the `poly` that scripts find on the PATH start as `self.poly` does."""
        if not self.starts_cold:
            self.install(warm.stub())

    def configure(self, **settings):
        """Add top-level keys to config.toml. A table is merged with the one already there."""
        path = self.home.config_file
        current = tomlkit.parse(path.read_text()).unwrap() if path.exists() else {}
        for key, value in settings.items():
            current[key] = current.get(key, {}) | value if isinstance(value, dict) else value
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomlkit.dumps(current))

    def install(self, program, name=None):
        """Put a program on this machine's PATH."""
        link = self.bin / (name or Path(program).name)
        link.unlink(missing_ok=True)
        link.symlink_to(program)

    def confine(self):
        """Have repos' code run in the sandbox. Most tests go without, since their scripts report through files."""
        self.install(conda_tool("bubblewrap=0.11.1") / "bwrap")
        if os.environ.get("HOME") == self.env["HOME"]:  # Code called in process runs on this machine too.
            os.environ["POLY_SANDBOX"] = "required"
        self.env["POLY_SANDBOX"] = "required"

    def let_repos_write(self, folder, **settings):
        """Under a pattern of its own, so that a test's settings for `*` do not replace it."""
        self._writable.append(str(folder))
        self.configure(repos={"**": {"sandbox_write": self._writable, **settings}})

    def processes(self):
        """What this machine's commands started and left running, known by a TMPDIR in its own throwaway one."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and Path(process.environ().get("TMPDIR", "")).is_relative_to(self.tmp):
                    found.append(process)
        return found

    def switch_off(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        shutil.rmtree(self.tmp, ignore_errors=True)
