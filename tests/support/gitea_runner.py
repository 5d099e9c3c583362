"""The least that Gitea Actions takes for a runner: it really runs each job's `run` steps, and sends back the log."""

import base64
import json
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import httpx
import yaml

from tests.support.gitea import wait_for
from tests.support.org import git


def workflow(*commands):
    """Files for a repo whose pull requests run `commands`."""
    job = {"runs-on": "loopback", "steps": [{"run": command} for command in commands]}
    return {".gitea/workflows/ci.yaml": yaml.safe_dump({"name": "CI", "on": ["pull_request"], "jobs": {"test": job}})}


class Runner:
    """Jobs run with the environment of `machine`."""

    def __init__(self, org, machine):
        self.org, self.machine, self.headers = org, machine, {}
        token = org.server.api("POST", f"/orgs/{org.name}/actions/runners/registration-token")["token"]
        runner = self._call("Register", name="loopback", token=token, labels=["loopback"])["runner"]
        self.headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def run_jobs(self, count):
        for _ in range(count):
            task = wait_for(lambda: self._call("FetchTask").get("task"), "a job")
            passed, log = self._run(task)
            now = datetime.now(UTC).isoformat()
            rows = [{"time": now, "content": line} for line in log.splitlines()]
            self._call("UpdateLog", taskId=task["id"], rows=rows, noMore=True)
            result = "RESULT_SUCCESS" if passed else "RESULT_FAILURE"
            self._call("UpdateTask", state={"id": task["id"], "result": result, "stoppedAt": now})

    def _run(self, task):
        context, folder = task["context"], Path(tempfile.mkdtemp(dir=self.machine.tmp))
        git(folder, "clone", "--quiet", f"{self.org.server.url}/{context['repository']}.git", "checkout")
        git(folder / "checkout", "checkout", "--quiet", context["sha"])
        (folder / "event.json").write_text(json.dumps(context["event"]))
        env = self.machine.env | {"CI": "true", "GITHUB_EVENT_PATH": str(folder / "event.json")}
        [job] = yaml.safe_load(base64.b64decode(task["workflowPayload"]))["jobs"].values()
        script = "\n".join(["exec 2>&1", *(step["run"] for step in job["steps"])])
        done = subprocess.run(["sh", "-ec", script], cwd=folder / "checkout", env=env, capture_output=True, text=True)
        return done.returncode == 0, done.stdout

    def _call(self, method, **fields):
        url = f"{self.org.server.url}/api/actions/runner.v1.RunnerService/{method}"
        response = httpx.post(url, json=fields, headers=self.headers, timeout=120, trust_env=False)
        assert response.is_success, response.text
        return response.json()
