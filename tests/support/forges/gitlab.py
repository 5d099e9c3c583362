"""GitLab, as far as poly uses it, written from its API docs."""

from tests.support.forges.base import WRITERS, FakeForge, Job, RefusalError, Run, route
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
        self.other_rules = {}
        """By repo's name, more of its merge checks that fail."""
        self.blocks = {}
        """By repo's name, the links of the merge requests that block its own."""
        self.has_graphql_checks = self.has_bridges = self.has_looked_for_conflicts = self.may_merge = True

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

    @route("GET", f"{PROJECT}/members/all")
    def _members(self, request, id):
        levels = dict.fromkeys(WRITERS, 30) | {"guest": 10}
        found = [name for name in levels if request.query["query"] in name]
        return self.page(request, [{"id": 2, "username": name, "access_level": levels[name]} for name in found])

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
        return self._request(pull) | {
            "head_pipeline": self._pipeline(pull.source, newest[0]) if newest else None,
            "diff_refs": {"start_sha": pull.repo.tip(pull.base)},
            "detailed_merge_status": [*self._failed_checks(pull), "mergeable"][0],
            "user": {"can_merge": self.may_merge},
        }

    @route("POST", "/api/graphql")
    def _graphql(self, request):
        if not self.has_graphql_checks:
            return {"errors": [{"message": "Field 'mergeabilityChecks' doesn't exist on type 'MergeRequest'"}]}
        pull = self.find_pull(self.find(request.body["variables"]["path"]), request.body["variables"]["iid"])
        checks = [{"identifier": name.upper(), "status": "FAILED"} for name in self._failed_checks(pull)]
        checks.append({"identifier": "MERGE_TIME", "status": "INACTIVE"})
        return {"data": {"project": {"mergeRequest": {"mergeabilityChecks": checks}}}}

    @route("GET", f"{REQUEST}/reviewers")
    def _reviewers(self, request, id, iid):
        pull = self.find_pull(self.find(id), iid)
        states = dict.fromkeys(pull.approvers, "approved") | dict.fromkeys(pull.objectors, "requested_changes")
        return [{"user": self._person(name), "state": state} for name, state in states.items()]

    @route("GET", f"{REQUEST}/discussions")
    def _discussions(self, request, id, iid):
        pull = self.find_pull(self.find(id), iid)
        notes = [{"resolvable": bool(path), "resolved": text in pull.resolved} for text, path, _ in pull.comments]
        return self.page(request, [{"notes": [note]} for note in notes])

    @route("GET", f"{REQUEST}/blocks")
    def _blocks(self, request, id, iid):
        urls = self.blocks.get(self.find(id).path.rpartition("/")[2], ())
        return [{"blocking_merge_request": {"web_url": url, "state": "opened"}} for url in urls]

    @route("GET", f"{REQUEST}/pipelines")
    def _request_pipelines(self, request, id, iid):
        return self.page(request, [self._pipeline(self.find(id), run) for run in reversed(self.find(id).runs)])

    @route("GET", f"{PROJECT}/approvals")
    def _approval_settings(self, request, id):
        return {"reset_approvals_on_push": self.find(id).dismisses_approvals}

    @route("GET", f"{PROJECT}/push_rule")
    def _push_rule(self, request, id):
        return {"reject_unsigned_commits": True} if self.find(id).needs_signatures else Answer(200, "null")

    @route("GET", f"{PROJECT}/approval_rules")
    def _approval_rules(self, request, id):
        rule = {"rule_type": "regular", "approvals_required": 1, "protected_branches": [{"name": "main"}]}
        return [rule] if self.find(id).needs_approval else []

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
        return {
            "approvals_required": int(pull.repo.needs_approval),
            "approvals_left": int(pull.lacks_approval),
            "approved_by": [{"user": self._person(name)} for name in pull.approvers],
        }

    @route("PUT", f"{REQUEST}/merge")
    def _merge(self, request, id, iid):
        pull = self.find_pull(self.find(id), iid)
        if self._failed_checks(pull):
            raise RefusalError(405, "405 Method Not Allowed")
        message = request.body.get("squash_commit_message")
        self.merge_at(pull, request.body["sha"], squash=request.body["squash"], message=message)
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
        trains = [{"id": run.id} for run in self.find(id).runs if run.ref.endswith("/train")]
        car = {"status": "fresh", "pipeline": trains[-1] if trains else None}
        return car if is_queued else Answer(404, {"message": "404 Not found"})

    @route("GET", f"{REQUEST}/notes")
    def _notes(self, request, id, iid):
        note = {"id": 1, "author": self._person(self.reviewer), "system": False}
        notes = [note | {"body": "added 1 commit", "system": True}, note | {"body": "Done", "resolved": True}]
        for text, path, line in self.find_pull(self.find(id), iid).comments:
            author = {"id": 2, "username": self.authors.get(text, self.reviewer)}
            notes.append(
                note
                | {"body": text, "author": author}
                | ({"position": {"new_path": path, "new_line": line}} if path else {})
            )
        pull = self.find_pull(self.find(id), iid)
        return self.page(request, notes + [self._posted(pull, note_id) for note_id in pull.posted])

    @route("POST", f"{REQUEST}/notes")
    def _post_note(self, request, id, iid):
        pull, note_id = self.find_pull(self.find(id), iid), next(self.ids)
        pull.posted[note_id] = (self.login, request.body["body"].strip())
        return Answer(201, self._posted(pull, note_id))

    @route("PUT", f"{REQUEST}/notes/{{note_id}}")
    def _edit_note(self, request, id, iid, note_id):
        pull = self.holder_of(self.find(id), note_id)
        pull.posted[int(note_id)] = (self.login, request.body["body"].strip())
        return self._posted(pull, int(note_id))

    @route("DELETE", f"{REQUEST}/notes/{{note_id}}")
    def _delete_note(self, request, id, iid, note_id):
        del self.holder_of(self.find(id), note_id).posted[int(note_id)]
        return Answer(204)

    def _posted(self, pull, note_id):
        author, text = pull.posted[note_id]
        return {"id": note_id, "author": self._person(author), "body": text, "system": False}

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
        return self._triggers(request, id, pipeline) if self.has_bridges else Answer(404, {"error": "404 Not Found"})

    @route("GET", f"{PROJECT}/pipelines/{{pipeline}}/trigger_jobs")
    def _triggers(self, request, id, pipeline):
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

    def _failed_checks(self, pull):
        """In GitLab's order. As on its free plan, a request for changes is none of them."""
        repo, name = pull.repo, pull.repo.path.rpartition("/")[2]
        runs = [run for run in repo.runs if run.sha == pull.sha]
        outside = self.newest_statuses(repo, runs[-1].id) if runs else []
        succeeded = runs and runs[-1].outcome == "passed" and all(one.state == "passed" for one in outside)
        checks = {
            "draft_status": pull.title.startswith("Draft:"),
            "discussions_not_resolved": repo.needs_threads_resolved and pull.has_open_threads,
            "ci_must_pass": repo.required_checks and not succeeded,
            "not_approved": pull.lacks_approval,
            "merge_request_blocked": self.blocks.get(name),
        }
        return [*filter(checks.get, checks), *self.other_rules.get(name, ())]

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
            "only_allow_merge_if_pipeline_succeeds": bool(repo.required_checks),
            "only_allow_merge_if_all_discussions_are_resolved": repo.needs_threads_resolved,
            "permissions": {"project_access": {"access_level": 30} if repo.can_push else None, "group_access": None},
        } | ({"forked_from_project": {"id": repo.fork_of.id}} if repo.fork_of else {})

    def _request(self, pull):
        status = "cannot_be_merged" if pull.conflicts else "can_be_merged"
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
            "has_conflicts": pull.conflicts and self.has_looked_for_conflicts,
            "merge_status": status if self.has_looked_for_conflicts else "checking",
            "merge_commit_sha": None,
            "squash_commit_sha": pull.merge_sha,
            "merged_at": "2026-01-02T03:04:05.678Z" if pull.merge_sha else None,
        }

    def _pipeline(self, repo, run):
        status = WORDS.get(run.outcome, run.outcome)
        return {
            "id": run.id,
            "project_id": repo.id,
            "sha": run.sha,
            "ref": run.ref,
            "source": run.event,
            "status": status,
        }

    def _job(self, job):
        return {
            "id": job.id,
            "name": job.name,
            "status": WORDS.get(job.state, job.state),
            "allow_failure": job.allowed_to_fail,
        }
