"""GitLab, as far as poly uses it, written from its API docs."""

from tests.support.forges.base import FakeForge, Job, RefusalError, Run, route
from tests.support.forges.server import Answer

PROJECT = "/projects/{id}"
REQUEST = f"{PROJECT}/merge_requests/{{iid}}"
WORDS = {"passed": "success", "failed": "failed", "pending": "running", "skipped": "skipped", "manual": "manual"}
STATES = {"success": "passed", "failed": "failed", "pending": "pending"}
USERS = {"dev": 1, "reviewer": 2}


class FakeGitLab(FakeForge):
    kind, prefix, pull_refs = "gitlab", "/api/v4", "refs/merge-requests"

    def __init__(self, root):
        super().__init__(root)
        self.parents = {}
        """Those of trial merges, by SHA."""
        self.children = {}
        """Child pipelines, by their parent's id."""

    def report(self, name, sha, check, state):
        self._add_status(self.repo(name), sha, Job(next(self.ids), check, state))

    def find(self, path):
        return super().find(next((repo.path for repo in self.repos.values() if str(repo.id) == path), path))

    @route("GET", "/user")
    def _user(self, request):
        return self._person(self.login)

    @route("GET", "/users")
    def _users(self, request):
        return [self._person(name) for name in USERS if name == request.query["username"]]

    @route("GET", "/groups/{id}")
    def _group(self, request, group):
        return {"full_path": group} if group.startswith(self.name) else Answer(404, {"message": "404 Group Not Found"})

    @route("GET", "/groups/{id}/projects")
    def _group_projects(self, request, group):
        deep = request.query.get("include_subgroups") == "true"
        paths = [path for path in self.repos if path.startswith(f"{group}/")]
        wanted = [path for path in paths if deep or path.rpartition("/")[0] == group]
        return self.page(request, [self._project(self.repos[path]) for path in wanted])

    @route("GET", "/users/{name}/projects")
    def _user_projects(self, request, name):
        if name not in USERS:
            raise RefusalError(404, "404 User Not Found")
        return self.page(request, [self._project(repo) for path, repo in self.repos.items() if path.startswith(name)])

    @route("GET", PROJECT)
    def _get_project(self, request, id):
        return self._project(self.find(id))

    @route("GET", f"{PROJECT}/forks")
    def _forks(self, request, id):
        return [self._project(repo) for repo in self.repos.values() if repo.fork_of is self.find(id)]

    @route("POST", f"{PROJECT}/fork")
    def _fork(self, request, id):
        if self._forks(request, id):
            raise RefusalError(409, {"name": ["has already been taken"]})
        return Answer(201, self._project(self.make_fork(self.find(id))))

    @route("GET", f"{PROJECT}/merge_requests")
    def _list_requests(self, request, id):
        listed = [self._request(pull) for pull in reversed(self.find(id).pulls)]
        for key in ("state", "source_branch", "target_branch"):
            listed = [one for one in listed if request.query.get(key, "all") in ("all", one[key])]
        return self.page(request, listed)

    @route("POST", f"{PROJECT}/merge_requests")
    def _open_request(self, request, id):
        body, source = request.body, self.find(id)
        repo, head = self.find(str(body.get("target_project_id", id))), body["source_branch"]
        if self.is_open(repo, source, head):
            raise RefusalError(409, ["Another open merge request already exists for this source branch: !1"])
        pull = self.make_pull(repo, source, head, body["target_branch"], body["title"], body["description"], False)
        return Answer(201, self._request(pull))

    @route("GET", REQUEST)
    def _get_request(self, request, id, iid):
        pull = self.find_pull(self.find(id), iid)
        newest = pull.source.runs[-1:]
        return self._request(pull) | {"head_pipeline": self._pipeline(pull.source, newest[0]) if newest else None}

    @route("PUT", REQUEST)
    def _edit_request(self, request, id, iid):
        pull, body = self.find_pull(self.find(id), iid), request.body
        pull.title, pull.body = body.get("title", pull.title), body.get("description", pull.body)
        if "reviewer_ids" in body:
            pull.reviewers = [name for name, id in USERS.items() if id in body["reviewer_ids"]]
        return self._request(pull)

    @route("GET", f"{REQUEST}/approvals")
    def _approvals(self, request, id, iid):
        pull = self.find_pull(self.find(id), iid)
        return {"approvals_left": int(pull.repo.needs_approval and not pull.approved)}

    @route("PUT", f"{REQUEST}/merge")
    def _merge(self, request, id, iid):
        pull = self.find_pull(self.find(id), iid)
        if self._approvals(request, id, iid)["approvals_left"]:
            raise RefusalError(405, "405 Method Not Allowed")
        self.merge_at(pull, request.body["sha"], squash=request.body["squash"])
        return self._request(pull)

    @route("POST", f"{PROJECT}/merge_trains/merge_requests/{{iid}}")
    def _board_train(self, request, id, iid):
        pull = self.find_pull(self.find(id), iid)
        if request.body["sha"] != pull.sha:
            raise RefusalError(409, "SHA does not match HEAD of source branch")
        pull.queued = True
        return Answer(201, [{"status": "idle"}])

    @route("GET", f"{PROJECT}/merge_trains/merge_requests/{{iid}}")
    def _car(self, request, id, iid):
        is_queued = self.find_pull(self.find(id), iid).queued
        return {"status": "fresh"} if is_queued else Answer(404, {"message": "404 Not found"})

    @route("GET", f"{REQUEST}/notes")
    def _notes(self, request, id, iid):
        note = {"id": 1, "author": self._person(self.reviewer), "system": False}
        notes = [note | {"body": "added 1 commit", "system": True}, note | {"body": "Done", "resolved": True}]
        for text, path, line in self.find_pull(self.find(id), iid).comments:
            notes.append(note | {"body": text} | ({"position": {"new_path": path, "new_line": line}} if path else {}))
        return self.page(request, notes)

    @route("GET", f"{PROJECT}/pipelines")
    def _pipelines(self, request, id):
        repo = self.find(id)
        return self.page(
            request, [self._pipeline(repo, r) for r in reversed(repo.runs) if r.sha == request.query["sha"]]
        )

    @route("GET", f"{PROJECT}/pipelines/{{pipeline}}/jobs")
    def _jobs(self, request, id, pipeline):
        return self.page(request, [self._job(job) for job in self._run(id, pipeline).jobs])

    @route("GET", f"{PROJECT}/pipelines/{{pipeline}}/bridges")
    def _bridges(self, request, id, pipeline):
        child = self.children.get(int(pipeline))
        trigger = self._job(Job(1, "deploy", "passed"))
        return [trigger | {"downstream_pipeline": self._pipeline(self.find(id), child)}] if child else []

    @route("GET", f"{PROJECT}/repository/commits/{{sha}}")
    def _commit(self, request, id, sha):
        return {"id": sha, "parent_ids": self.parents[sha]}

    @route("GET", f"{PROJECT}/repository/commits/{{sha}}/statuses")
    def _statuses(self, request, id, sha):
        run = self._run(id, request.query["pipeline_id"])
        outside = self.newest_statuses(self.find(id), run.id)
        return self.page(request, [self._job(job) | {"description": job.log} for job in (*run.jobs, *outside)])

    @route("POST", f"{PROJECT}/statuses/{{sha}}")
    def _post_status(self, request, id, sha):
        body = request.body
        status = Job(next(self.ids), body["name"], STATES[body["state"]], body["description"])
        self._add_status(self.find(id), sha, status, body.get("pipeline_id"))
        return Answer(201, self._job(status))

    @route("GET", f"{PROJECT}/jobs/{{job}}/trace")
    def _trace(self, request, id, job):
        return next(one.log for run in self.find(id).runs for one in run.jobs if one.id == int(job))

    @route("POST", f"{PROJECT}/jobs/{{job}}/retry")
    def _retry(self, request, id, job):
        for run in self.find(id).runs:
            run.jobs = [Job(next(self.ids), one.name, "pending") if one.id == int(job) else one for one in run.jobs]
        return Answer(201, {})

    def _add_status(self, repo, sha, status, pipeline=None):
        """A status joins a pipeline, which is made for it if need be."""
        if not any(run.sha == sha for run in repo.runs):
            repo.runs.append(Run(next(self.ids), sha, [], event="external"))
        pipeline = pipeline or [run.id for run in repo.runs if run.sha == sha][-1]
        before = {one.name: one.state for one in self.newest_statuses(repo, pipeline)}
        if before.get(status.name) == status.state == "pending":
            raise RefusalError(400, "Cannot transition status via :enqueue from :pending")
        repo.statuses.append((pipeline, status))

    def _run(self, id, pipeline):
        return next(run for run in (*self.find(id).runs, *self.children.values()) if run.id == int(pipeline))

    def _person(self, name):
        return {"id": USERS[name], "username": name}

    def _project(self, repo):
        return {
            "id": repo.id,
            "path_with_namespace": repo.path,
            "http_url_to_repo": f"{self.server.url}/{repo.path}.git",
            "ssh_url_to_repo": f"git@git.example:{repo.path}.git",
            "default_branch": "main",
            "visibility": repo.visibility,
            "archived": repo.archived,
            "squash_option": "always" if repo.squash_only else "default_off",
            "merge_pipelines_enabled": repo.has_queue,
            "merge_trains_enabled": repo.has_queue,
            "permissions": {"project_access": {"access_level": 30} if repo.can_push else None, "group_access": None},
        } | ({"forked_from_project": {"id": repo.fork_of.id}} if repo.fork_of else {})

    def _request(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"{self.server.url}/{pull.repo.path}/-/merge_requests/{pull.number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "title": pull.title,
            "description": pull.body,
            "draft": pull.title.startswith("Draft:"),
            "author": self._person(self.login),
            "reviewers": [self._person(name) for name in pull.reviewers],
            "source_branch": pull.head,
            "target_branch": pull.base,
            "source_project_id": pull.source.id,
            "target_project_id": pull.repo.id,
            "sha": pull.sha,
            "has_conflicts": pull.conflicts,
            "merge_commit_sha": None,
            "squash_commit_sha": pull.merge_sha,
            "merged_at": "2026-01-02T03:04:05.678Z" if pull.merge_sha else None,
        }

    def _pipeline(self, repo, run):
        status = WORDS[run.outcome]
        return {
            "id": run.id,
            "project_id": repo.id,
            "sha": run.sha,
            "ref": run.ref,
            "source": run.event,
            "status": status,
        }

    def _job(self, job):
        return {"id": job.id, "name": job.name, "status": WORDS[job.state], "allow_failure": job.allowed_to_fail}
