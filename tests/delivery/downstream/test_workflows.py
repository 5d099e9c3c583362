"""The workflow files of the manual, with their own commands run against each forge."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.delivery.downstream.conftest import actions_job, propose
from tests.support.forges.base import TOKEN
from tests.support.gitea import wait_for
from tests.support.org import git, write
from tests.support.tools import conda_tool

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[3] / "docs/reference/downstream-workflows.md").read_text()
FILES = dict(re.findall(r"```yaml\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL))
HIDDEN = "zebra"  # The private consumer's repo, package and folder.


def test_the_actions_files_pass_actionlint(tmp_path):
    write(tmp_path, files := {name: text for name, text in FILES.items() if "/workflows/" in name})
    assert len(files) == 3
    # Gitea needs the older artifact actions, which GitHub has retired.
    command = [conda_tool("actionlint=1.7.12") / "actionlint", "-ignore", 'artifact@v3" action is too old', *files]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Pipeline:
    """Runs the steps that start poly, on a machine with no config. Each job has a folder and a poly home of its own."""

    def __init__(self, kind, world, machine, folder):
        self.kind, self.world, self.machine, self.folder, self.public = kind, world, machine, folder, []
        self.token = machine.env.get("GITEA_TOKEN", TOKEN)

    def run(self, pull, head, *, shards=(1, 2)):
        """The exit code of the last job."""
        shutil.rmtree(self.folder, ignore_errors=True)
        (report := self.folder / "report").mkdir(parents=True)
        for index in shards:
            git(self.folder, "clone", "--quiet", "--depth=1", "--branch=work", self._remote, f"job{index}")
            git(job := self.folder / f"job{index}", "remote", "set-url", "origin", self.world.url("lib"))
            self.job("test", job, pull, head, index)
            shutil.copytree(job / "shards", report / "shards", dirs_exist_ok=True)
        code = self.job("report", report, pull, head)
        self.public += [path.read_text() for path in report.rglob("*.*")]
        return code

    def job(self, name, folder, pull, head, index=None, file=None, event=None):
        if self.kind == "gitlab":
            job = yaml.safe_load(FILES[".gitlab-ci.yml"])[name]
            script = [line for line in job["script"] if not line.startswith("apt-get")]
            env = job["variables"] | self._gitlab(pull, head, index)
        else:
            steps = yaml.safe_load(FILES[file or f".{self.kind}/workflows/downstream.yml"])["jobs"][name]["steps"]
            (step,) = (step for step in steps if step.get("run", "").startswith("poly "))
            values = {"SHARD": str(index), "POST": "yes"}
            script, env = [step["run"]], dict(step["env"])
            env |= {key: values.get(key, self.token) for key, value in env.items() if "${{" in value}
            env |= actions_job(self.world, pull, folder, head=head) | (
                {"GITEA_ACTIONS": "true"} if self.kind == "gitea" else {}
            )
        if event:
            (folder / "event.json").write_text(json.dumps(event))
        source = f"{self.kind}:{self.world.host}/{self.world.name}"
        text = re.sub(r"git(hub|lab|ea):\S*acme", source, "\n".join(script))
        own = {key: value for key, value in self.machine.env.items() if not key.endswith(("_TOKEN", "_SANDBOX"))}
        env = own | env | {"POLY_HOME": str(self.folder / f"home-{folder.name}")}
        done = subprocess.run(["sh", "-ec", text], cwd=folder, env=env, capture_output=True, text=True)
        assert "error:" not in done.stderr, done.stderr
        self.public += [done.stdout, done.stderr, *(path.read_text() for path in folder.glob("*.md"))]
        return done.returncode

    @property
    def _remote(self):
        return self.world.url("lib") if self.kind == "gitea" else f"file://{self.world.repo('lib').folder}"

    def _gitlab(self, pull, head, index):
        project = self.world.url("lib").removesuffix(".git")
        about = {"IID": "1", "PROJECT_URL": project, "PROJECT_ID": "7", "SOURCE_PROJECT_ID": "7"}
        about |= {"DIFF_BASE_SHA": pull.base_sha or "", "TARGET_BRANCH_NAME": "main"}
        return {f"CI_MERGE_REQUEST_{key}": value for key, value in about.items()} | {
            "CI_SERVER_URL": self.world.server.url,
            "CI_PROJECT_URL": project,
            "CI_PROJECT_VISIBILITY": "public",
            "CI_COMMIT_SHA": head,
            "CI_NODE_INDEX": str(index),
            "CI_NODE_TOTAL": "2",
            "READ_CONSUMERS" if index else "POST_COMMENTS": self.token,
        }


@pytest.mark.parametrize(
    "kind", ["gitea", *(pytest.param(one, marks=pytest.mark.exhaustive) for one in ("github", "gitlab"))]
)
def test_a_pull_request_gets_one_comment_that_names_no_private_repo(kind, request, machine, home, kit, tmp_path):
    world = request.getfixturevalue(kind)
    machine.confine()
    world.public |= {"lib", "app"}
    kit.add_repo(world, "lib")
    for name in ("app", HIDDEN):
        kit.add_repo(world, name, number=100, needs={"lib": "1.0.0"}, tests={name: 101})
    pull = propose(home, world, {"lib/__init__.py": "def renamed():\n    return 1\n"})
    (machine.root / ".git-credentials").unlink(missing_ok=True)  # The job's token must do.
    pipeline = Pipeline(kind, world, machine, tmp_path / "pipeline")

    def comment():
        ((_, text),) = world.written("lib", pull.number)
        pipeline.public.append(text)
        return text

    assert pipeline.run(pull, pull.head_sha) == 1
    assert "This change breaks 2 of 2 consumers." in comment()
    assert "/app/__init__.py#L3) `lib.total is gone`" in comment()
    assert "1 private repo: **broken by this change**" in comment()
    assert 'failures="2"' in (pipeline.folder / "report/downstream.xml").read_text()

    if kind == "gitea":
        world.sign_in(machine)
    head = world.push("lib", {"lib/__init__.py": "def total():\n    return 2 - 1\n"})
    wait_for(lambda: kind != "gitea" or world.api("GET", "lib", "/pulls/1")["head"]["sha"] == head, "the new head")
    assert pipeline.run(pull, head) == 0
    assert "No new failure in 2 consumers." in comment()

    (report := pipeline.folder / "report").joinpath("shards/2.json").unlink()
    if kind == "github":  # As for a fork, whose pull request the later job is not told of.
        event = {"workflow_run": {"head_sha": head, "head_repository": {"full_name": "stranger/lib"}}}
        assert (
            pipeline.job("comment", report, pull, head, file=".github/workflows/downstream-comment.yml", event=event)
            == 8
        )
    else:
        assert pipeline.job("report", report, pull, head) == 8
    assert "There is no result from shard 2 of 2." in comment()
    assert HIDDEN not in "".join(pipeline.public)
