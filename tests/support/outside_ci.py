"""A CI service beside Gitea: it runs each repo's command on every pull request's head, and posts the status `test`."""

import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support import killed
from tests.support.machine import POLY
from tests.support.org import git


class OutsideCi:
    def __init__(self, gitea, machine, commands):
        self.gitea, self.machine, self.commands = gitea, machine, commands
        self.results, self.reported = {}, set()

    def passes(self, name, sha):
        folder = Path(tempfile.mkdtemp(dir=self.machine.tmp))
        git(folder, "clone", "--quiet", self.gitea.url(name), ".")
        tree = git(folder, "rev-parse", f"{sha}^{{tree}}")
        if tree not in self.results:
            git(folder, "checkout", "--quiet", sha)
            self.results[tree] = subprocess.run(self.commands[name], shell=True, cwd=folder, capture_output=True)
        return self.results[tree].returncode == 0

    def check_pull_requests(self):
        for name in self.commands:
            for sha in (pull["head"]["sha"] for pull in self.gitea.api("GET", name, "/pulls?state=open")):
                if sha not in self.reported:
                    self.reported.add(sha)
                    self.gitea.report(name, sha, "test", "passed" if self.passes(name, sha) else "failed")

    def land(self, fatal_step=None, machine=None, session="work"):
        """`poly land`, while checking whatever it pushes. Returns its answer, or None if it was killed."""
        machine = machine or self.machine
        poly = [sys.executable, "-P", killed.__file__, fatal_step] if fatal_step else [POLY]
        command = [*poly, "land", "--yes", "--json", "-s", session]
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(command, cwd=machine.root, env=machine.env, stdout=output, stderr=output)
            while process.poll() is None:
                self.check_pull_requests()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(4)
            output.seek(0)
            said = output.read()
        assert process.returncode in (0, -9), said
        return None if process.returncode else json.loads(said.splitlines()[-1])
