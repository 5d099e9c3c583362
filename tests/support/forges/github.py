"""GitHub Enterprise, as far as poly uses it. Given a `spec`, every exchange is checked against that."""

import hashlib
import json
import re
import time
from base64 import b64encode
from datetime import UTC, datetime
from urllib.parse import urlencode

from tests.support.forges.base import WRITERS, FakeForge, Job, RefusalError, route
from tests.support.forges.server import Answer

REPO = "/repos/{owner}/{repo}"
QUEUE_SHA = "e" * 40
WORDS = {"passed": "success", "failed": "failure", "pending": "pending", "skipped": "skipped"}
STATES = {word: state for state, word in WORDS.items()}
NOT_FOR_THIS_TOKEN = "Resource not accessible by this token"


class FakeGitHub(FakeForge):
    kind, prefix, pull_refs = "github", "/api/v3", "refs/pull"

    def __init__(self, root, spec=None):
        super().__init__(root)
        self.spec = spec
        self.offers_drafts = True
        self.token_kind = "classic"
        """Or `fine-grained`, which reads no check runs and posts no statuses, or `app`."""
        self.protects_by = "ruleset"
        """Or `protection`, the older way, all of which only an administrator sees."""
        self.is_administrator = True
        self.other_rules = {}
        """By repo's name, more entries of its rulesets. None of them is ever met."""
        self.stacks = {}
        """By repo's name, the branch at the bottom of the stack that its pull requests are in."""
        self.former_name = None
        self.workflow_file = "on: pull_request"
        self.charged = 0
        """Requests that count against the hourly limit: all but those answered with 304."""

    def finish(self, request, template, answer):
        if self.spec and template.startswith(("/repos", "/orgs", "/user", "/installation")):
            template = re.sub(r"(?<=/contents/).*", "{path}", template)
            assert request.headers["x-github-api-version"] == "2022-11-28"
            self.spec.check_request(template, request)
            if answer.status < 400:  # The description lists only some of the refusals.
                answer.body = self.spec.complete_reply(template, request.method, answer.status, answer.body)
        if request.method == "GET" and answer.status == 200:
            answer.headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(answer.body).encode()).hexdigest()}"'
            if request.headers.get("if-none-match") == answer.headers["ETag"]:
                return Answer(304)
        with self._lock:
            self.charged += 1
        answer.headers["X-RateLimit-Limit"] = 1000 if self.token_kind == "app" else 5000
        return answer

    def _serve(self, request):
        if (old := f"/repos/{self.former_name}/") in request.path:
            path = request.path.replace(old, f"/repos/{self.name}/")
            return Answer(
                301 if request.method == "GET" else 307, None, {"Location": f"{path}?{urlencode(request.query)}"}
            )
        return super()._serve(request)

    def _refuse(self, *token_kinds):
        if self.token_kind in token_kinds:
            raise RefusalError(403, NOT_FOR_THIS_TOKEN)

    @route("GET", "/installation/repositories")
    def _installation(self, request):
        self._refuse("classic", "fine-grained")
        return self.page(request, [self._repo(repo) for repo in self.repos.values()], "repositories")

    @route("GET", "/user")
    def _user(self, request):
        self._refuse("app")
        return {"login": self.login, "user_view_type": "private"}

    @route("GET", "/orgs/{org}")
    def _org(self, request, org):
        return {"login": org} if org == self.name else Answer(404, {"message": "Not Found"})

    @route("GET", "/orgs/{org}/repos")
    def _org_repos(self, request, org):
        return self.page(request, [self._repo(repo) for repo in self._owned_by(org)])

    @route("GET", "/user/repos")
    def _own_repos(self, request):
        return self.page(request, [self._repo(repo) for repo in self._owned_by(self.login)])

    @route("GET", "/users/{username}/repos")
    def _user_repos(self, request, name):
        if not self._owned_by(name):
            raise RefusalError(404, "Not Found")
        return self.page(request, [self._repo(repo) for repo in self._owned_by(name) if repo.visibility == "public"])

    @route("GET", REPO)
    def _get_repo(self, request, owner, name):
        return self._repo(self.find(f"{owner}/{name}"))

    @route("GET", f"{REPO}/collaborators/{{username}}/permission")
    def _permission(self, request, owner, name, login):
        return {"permission": "write" if login in WRITERS else "read", "role_name": "any", "user": None}

    @route("POST", f"{REPO}/forks")
    def _fork(self, request, owner, name):
        self._refuse("app")
        fork = self.repos.get(f"{self.login}/{name}") or self.make_fork(self.find(f"{owner}/{name}"))
        return Answer(202, self._repo(fork))

    @route("GET", f"{REPO}/pulls")
    def _list_pulls(self, request, owner, name):
        state, head, base = (request.query.get(key) for key in ("state", "head", "base"))
        pulls = [
            self._pull(pull)
            for pull in reversed(self.find(f"{owner}/{name}").pulls)
            if state in ("all", "open" if pull.state == "open" else "closed")
            and head in (None, f"{pull.source.path.partition('/')[0]}:{pull.head}")
            and base in (None, pull.base)
        ]
        return self.page(request, pulls)

    @route("POST", f"{REPO}/pulls")
    def _open_pull(self, request, owner, name):
        repo, body = self.find(f"{owner}/{name}"), request.body
        source_owner, _, head = body["head"].rpartition(":")
        if source_owner == self.former_name:
            raise RefusalError(422, "Validation Failed", errors=[{"field": "head", "code": "invalid"}])
        source = self.find(f"{source_owner or owner}/{name}")
        faults = {
            "A pull request already exists.": self.is_open(repo, source, head),
            "The head is invalid.": not source.tip(head),
            "Body is too long (maximum is 65536 characters)": len(body["body"]) > 65_536,
            "Draft pull requests are not supported in this repository.": body["draft"] and not self.offers_drafts,
        }
        if errors := [{"message": message} for message, fault in faults.items() if fault]:
            raise RefusalError(422, "Validation Failed", errors=errors)
        pull = self.make_pull(repo, source, head, body["base"], body["title"], body["body"], body["draft"])
        return Answer(201, self._pull(pull))

    @route("GET", f"{REPO}/pulls/{{pull_number}}")
    def _get_pull(self, request, owner, name, number):
        pull = self.find_pull(self.find(f"{owner}/{name}"), number)
        stack = {"stack": {"base": {"ref": self.stacks[name], "sha": "a" * 40}}} if name in self.stacks else {}
        return self._pull(pull) | {"mergeable": not pull.conflicts} | stack

    @route("PATCH", f"{REPO}/pulls/{{pull_number}}")
    def _edit_pull(self, request, owner, name, number):
        pull = self.pull(name, int(number))
        pull.title, pull.body = request.body["title"], request.body["body"]
        return self._pull(pull)

    @route("POST", "/api/graphql")
    def _graphql(self, request):
        query, given = request.body["query"], request.body["variables"]
        if query.startswith("query"):
            return self.answer_query(query, given)
        if "enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head})" in query:
            path, number = given["id"].split("#")
            pull = self.find_pull(self.find(path), number)
            pull.queued = pull.sha == given["head"]
            return {"data": {}} if pull.queued else {"errors": [{"message": "The head has moved"}]}
        assert "markPullRequestReadyForReview(input: {pullRequestId: $id})" in request.body["query"]
        path, number = request.body["variables"]["id"].split("#")
        pull = self.find_pull(self.find(path), number)
        pull.draft, pull.ready_at = False, time.time()
        return {"data": {"markPullRequestReadyForReview": {"clientMutationId": None}}}

    @route("PUT", f"{REPO}/pulls/{{pull_number}}/merge")
    def _merge(self, request, owner, name, number):
        if name in self.stacks:
            raise RefusalError(405, "A stacked pull request must be merged asynchronously")
        squash = request.body["merge_method"] == "squash"
        message = "\n\n".join(filter(None, map(request.body.get, ("commit_title", "commit_message"))))
        merge = self.merge_at(self.pull(name, int(number)), request.body["sha"], squash=squash, message=message)
        return {"sha": merge, "merged": True}

    @route("PUT", f"{REPO}/pulls/{{pull_number}}/merge-async")
    def _merge_later(self, request, owner, name, number):
        sha, method = request.body["sha"], request.body["merge_method"]
        details = {"uuid": sha, "merge_method": method, "merge_action": "default", "expected_head_sha": sha}
        return Answer(202, {"status": "pending", "details": {"message": "Accepted", **details}})

    @route("GET", f"{REPO}/pulls/{{pull_number}}/merge-async/{{uuid}}")
    def _merge_result(self, request, owner, name, number, sha):
        merge = self.merge_at(self.pull(name, int(number)), sha, squash=True)
        return {"status": "merged", "details": {"message": "Merged", "sha": merge}}

    @route("GET", f"{REPO}/rules/branches/{{branch}}")
    def _rulesets(self, request, owner, name, branch):
        repo, rules = self.repo(name), list(self.other_rules.get(name, ()))
        rules += [{"type": "required_signatures"}] * repo.needs_signatures
        if self.protects_by == "ruleset" and (repo.needs_approval or repo.needs_threads_resolved or repo.squash_only):
            parameters = {
                "required_approving_review_count": int(repo.needs_approval),
                "dismiss_stale_reviews_on_push": repo.dismisses_approvals,
                "required_review_thread_resolution": repo.needs_threads_resolved,
                "allowed_merge_methods": ["squash"] if repo.squash_only else ["merge", "squash", "rebase"],
            }
            rules.append({"type": "pull_request", "parameters": parameters})
        if self.protects_by == "ruleset" and repo.required_checks:
            checks = [{"context": check} for check in repo.required_checks]
            rules.append({"type": "required_status_checks", "parameters": {"required_status_checks": checks}})
        return self.page(request, rules)

    @route("GET", f"{REPO}/branches/{{branch}}")
    def _branch(self, request, owner, name, branch):
        is_on = self.protects_by == "protection"
        checks = {"contexts": list(self.repo(name).required_checks) if is_on else []}
        return {"name": branch, "protection": {"enabled": is_on, "required_status_checks": checks}}

    @route("GET", f"{REPO}/contents/.github/workflows/ci.yml")
    def _workflow_file(self, request, owner, name):
        return {"type": "file", "encoding": "base64", "content": b64encode(self.workflow_file.encode()).decode()}

    @route("POST", f"{REPO}/pulls/{{pull_number}}/requested_reviewers")
    def _request_reviews(self, request, owner, name, number):
        if set(request.body["reviewers"]) - {self.reviewer}:
            raise RefusalError(422, "Reviews may only be requested from collaborators.")
        pull = self.pull(name, int(number))
        pull.reviewers = sorted({*pull.reviewers, *request.body["reviewers"], *request.body["team_reviewers"]})
        return Answer(201, self._pull(pull))

    @route("GET", f"{REPO}/pulls/{{pull_number}}/reviews")
    def _reviews(self, request, owner, name, number):
        return self.page(request, [self._comment("Looks good") | {"state": "APPROVED"}])

    @route("GET", f"{REPO}/pulls/{{pull_number}}/comments")
    def _line_comments(self, request, owner, name, number):
        comments = self.pull(name, int(number)).comments
        return self.page(request, [self._comment(t) | {"path": path, "line": n} for t, path, n in comments if path])

    @route("GET", f"{REPO}/issues/{{issue_number}}/comments")
    def _comments(self, request, owner, name, number):
        pull = self.pull(name, int(number))
        comments = [self._comment(text) for text, path, _ in pull.comments if not path]
        return self.page(request, comments + [self._posted(pull, id) for id in pull.posted])

    @route("POST", f"{REPO}/issues/{{issue_number}}/comments")
    def _post_comment(self, request, owner, name, number):
        return Answer(201, self._write(self.pull(name, int(number)), next(self.ids), request.body["body"]))

    @route("PATCH", f"{REPO}/issues/comments/{{comment_id}}")
    def _edit_comment(self, request, owner, name, id):
        return self._write(self.holder_of(self.repo(name), id), int(id), request.body["body"])

    @route("DELETE", f"{REPO}/issues/comments/{{comment_id}}")
    def _delete_comment(self, request, owner, name, id):
        del self.holder_of(self.repo(name), id).posted[int(id)]
        return Answer(204)

    def _write(self, pull, id, text):
        if len(text) > 65_536:
            raise RefusalError(422, "Body is too long (maximum is 65536 characters)")
        pull.posted[id] = ("github-actions[bot]" if self.token_kind == "app" else self.login, text)
        return self._posted(pull, id)

    def _posted(self, pull, id):
        author, text = pull.posted[id]
        return self._comment(text) | {"id": id, "user": {"login": author}}

    @route("GET", f"{REPO}/commits/{{ref}}/status")
    def _statuses(self, request, owner, name, sha):
        statuses = [
            {"context": status.name, "state": WORDS[status.state], "description": status.log, "target_url": None}
            for status in self.newest_statuses(self.repo(name), sha)
        ]
        return self.page(request, statuses, "statuses", state="pending")

    @route("POST", f"{REPO}/statuses/{{sha}}")
    def _post_status(self, request, owner, name, sha):
        self._refuse("fine-grained")
        body = request.body
        if len(body["description"]) > 140:
            raise RefusalError(422, "description is too long (maximum is 140 characters)")
        status = Job(next(self.ids), body["context"], STATES[body["state"]], body["description"])
        self.repo(name).statuses.append((sha, status))
        return Answer(201, {})

    @route("GET", f"{REPO}/commits/{{ref}}/check-runs")
    def _check_runs(self, request, owner, name, sha):
        self._refuse("fine-grained")
        runs = [run for run in self.repo(name).runs if run.sha == sha]
        jobs = [self._check_run(run, job) for run in runs for job in run.jobs]
        return self.page(request, jobs, "check_runs")

    @route("GET", f"{REPO}/check-runs/{{check_run_id}}")
    def _get_check_run(self, request, owner, name, id):
        run, job = self._find_job(name, id)
        return self._check_run(run, job) | {"output": {"summary": job.log}}

    @route("GET", f"{REPO}/actions/runs")
    def _workflow_runs(self, request, owner, name):
        runs = [
            self._outcome(run.id, run.workflow, run.outcome)
            | {"workflow_id": sum(run.workflow.encode()), "event": run.event, "check_suite_id": run.id}
            | {"path": ".github/workflows/ci.yml", "head_sha": run.sha}
            for run in reversed(self.repo(name).runs)
            if run.sha == request.query["head_sha"] and run.event != "another app"
        ]
        return self.page(request, runs, "workflow_runs")

    @route("GET", f"{REPO}/actions/runs/{{run_id}}/jobs")
    def _jobs(self, request, owner, name, id):
        jobs = [job for run in self.repo(name).runs if run.id == int(id) for job in run.jobs]
        return self.page(request, [self._outcome(job.id, job.name, job.state) for job in jobs], "jobs")

    @route("GET", f"{REPO}/actions/jobs/{{job_id}}/logs")
    def _log_link(self, request, owner, name, id):
        return Answer(302, None, {"Location": f"/logs/{name}/{id}"})

    @route("GET", "/logs/{repo}/{job}")
    def _log(self, request, name, id):
        return self._find_job(name, id)[1].log

    @route("POST", f"{REPO}/actions/runs/{{run_id}}/rerun-failed-jobs")
    def _rerun(self, request, owner, name, id):
        run = next(run for run in self.repo(name).runs if run.id == int(id))
        if run.outcome == "pending":
            raise RefusalError(403, "This workflow is already running")
        run.jobs = [Job(next(self.ids), job.name, "pending") if job.state == "failed" else job for job in run.jobs]
        return Answer(201, {})

    def answer_query(self, query, given):
        repo, errors = self.repo(given["name"]), []
        if "ref" in given:
            found = {"ref": self._protection(repo)}
        elif "after" in given:
            found = {
                "pullRequest": {"reviewThreads": self._threads(repo.pulls[given["number"] - 1], given["after"] or 0)}
            }
        else:
            found = self._pull_node(repo.pulls[given["number"] - 1])
        if self.token_kind != "classic" and "branchProtectionRule" in query:
            path = ["repository", *(["ref"] if "ref" in given else ["pullRequest", "baseRef"]), "branchProtectionRule"]
            errors.append({"type": "FORBIDDEN", "path": path, "message": NOT_FOR_THIS_TOKEN})
        return {"data": {"repository": found}} | ({"errors": errors} if errors else {})

    def _pull_node(self, pull):
        """The repo's own switches show nothing of what a branch's rules forbid."""
        repo, is_protected = pull.repo, self.protects_by == "protection" and pull.repo.needs_approval
        is_approved = self.reviewer in pull.approvers
        decision = "CHANGES_REQUESTED" if pull.objectors else "APPROVED" if is_approved else "REVIEW_REQUIRED"
        reviews = [
            {
                "state": "APPROVED" if name in pull.approvers else "CHANGES_REQUESTED",
                "author": {"login": name},
                "authorCanPushToRepository": name == self.reviewer,
                "commit": {"oid": pull.reviews[name][1]},
            }
            for name in (*pull.approvers, *pull.objectors)
        ]
        ready = [{"createdAt": datetime.fromtimestamp(pull.ready_at, UTC).isoformat()}] if pull.ready_at else []
        return {
            "viewerDefaultMergeMethod": "MERGE",
            "mergeCommitAllowed": True,
            "squashMergeAllowed": True,
            "rebaseMergeAllowed": True,
            "pullRequest": {
                "headRefOid": pull.sha,
                "reviewDecision": decision if is_protected else None,  # A ruleset can leave it null.
                "mergeStateStatus": self._merge_state(pull),
                "isMergeQueueEnabled": repo.has_queue,
                "mergeQueueEntry": {"headCommit": {"oid": QUEUE_SHA}} if pull.queued else None,
                "baseRef": self._protection(repo),
                "latestOpinionatedReviews": {"nodes": reviews},
                "reviewThreads": self._threads(pull, 0),
                "commits": {"nodes": [{"commit": {"signature": None}}]},
                "timelineItems": {"nodes": ready},
            },
        }

    def _merge_state(self, pull):
        repo = pull.repo
        jobs = [job for run in repo.runs if run.sha == pull.sha for job in run.jobs]
        good = {job.name: job.state in ("passed", "skipped") for job in (*jobs, *self.newest_statuses(repo, pull.sha))}
        is_blocked = (
            (repo.needs_approval and (pull.objectors or self.reviewer not in pull.approvers))
            or (repo.needs_threads_resolved and pull.has_open_threads)
            or not all(map(good.get, repo.required_checks))
            or self.other_rules.get(repo.path.rpartition("/")[2])
        )
        if pull.needs_update:
            return "BEHIND"
        return "BLOCKED" if is_blocked else "CLEAN" if all(good.values()) else "UNSTABLE"

    def _protection(self, repo):
        if self.protects_by != "protection":
            return {"branchProtectionRule": None, "refUpdateRule": None}
        shared = {
            "requiredApprovingReviewCount": int(repo.needs_approval),
            "requiredStatusCheckContexts": list(repo.required_checks),
            "requiresConversationResolution": repo.needs_threads_resolved,
            "requiresLinearHistory": repo.squash_only,
        }
        if self.is_administrator and self.token_kind == "fine-grained":  # It binds no administrator.
            return {"branchProtectionRule": None, "refUpdateRule": None}
        if not self.is_administrator or self.token_kind == "app":
            return {"branchProtectionRule": None, "refUpdateRule": shared | {"requiresSignatures": False}}
        more = {
            "requiresCommitSignatures": False,
            "dismissesStaleReviews": repo.dismisses_approvals,
            "requireLastPushApproval": False,
            "requiredDeploymentEnvironments": [],
        }
        return {"branchProtectionRule": shared | more, "refUpdateRule": None}

    def _threads(self, pull, after):
        threads = [
            {"isResolved": text in pull.resolved, "comments": {"nodes": [{"url": self._comment(text)["html_url"]}]}}
            for text, path, _ in pull.comments
            if path
        ]
        end = int(after) + 100
        return {
            "pageInfo": {"hasNextPage": end < len(threads), "endCursor": str(end)},
            "nodes": threads[int(after) : end],
        }

    def _owned_by(self, owner):
        return [repo for path, repo in self.repos.items() if path.partition("/")[0] == owner]

    def _find_job(self, name, id):
        return next((run, job) for run in self.repo(name).runs for job in run.jobs if job.id == int(id))

    def _repo(self, repo):
        is_user = self.token_kind != "app"
        return {
            "full_name": repo.path,
            "clone_url": f"{self.server.url}/{repo.path}.git",
            "ssh_url": f"git@git.example:{repo.path}.git",
            "default_branch": "main",
            "private": repo.visibility != "public",
            "visibility": repo.visibility,
            "archived": repo.archived,
            "fork": repo.fork_of is not None,
            "permissions": {"admin": False, "pull": is_user, "push": repo.can_push and is_user},
        }

    def _pull(self, pull):
        return {
            "number": pull.number,
            "node_id": f"{pull.repo.path}#{pull.number}",
            "html_url": f"{self.server.url}/{pull.repo.path}/pull/{pull.number}",
            "state": "open" if pull.state == "open" else "closed",
            "title": pull.title,
            "body": pull.body or None,
            "draft": pull.draft,
            "user": {"login": self.login},
            "head": {"ref": pull.head, "sha": pull.sha, "repo": self._repo(pull.source)},
            "base": {"ref": pull.base, "sha": pull.repo.tip(pull.base), "repo": self._repo(pull.repo)},
            "merged_at": "2026-01-02T03:04:05Z" if pull.merge_sha else None,
            "merge_commit_sha": pull.merge_sha or "f" * 40,
        }

    def _comment(self, text):
        url = f"{self.server.url}/comment#{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        return {"user": {"login": self.authors.get(text, self.reviewer)}, "body": text, "html_url": url}

    def _outcome(self, id, name, state):
        status = {"pending": "in_progress", "waiting": "waiting"}.get(state, "completed")
        conclusion = WORDS.get(state, state) if status == "completed" else None
        return {
            "id": id,
            "name": name,
            "status": status,
            "conclusion": conclusion,
            "html_url": f"{self.server.url}/{id}",
        }

    def _check_run(self, run, job):
        return self._outcome(job.id, job.name, job.state) | {"check_suite": {"id": run.id}}
