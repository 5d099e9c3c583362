"""What a change is given for changesets, semantic-release and release-please, and how its release is waited for."""

import json
import subprocess

import pytest
import yaml

from polyharness.delivery.conventional import Convention, level_read
from polyharness.delivery.landing.api import LandOptions, land, plan_landing
from polyharness.delivery.pulls.api import open_pull_requests, outgoing_work
from polyharness.delivery.pulls.options import PullOptions
from polyharness.ecosystems.registry import release_tool_of, release_tools_for
from polyharness.ecosystems.release_tools import Level, ReleaseTool
from polyharness.session.writing import amend_plan, parse_plan, plan_lines
from polyharness.verify.api import verify
from tests.delivery.landing.conftest import Lander, reasons
from tests.support.delivery import CHEAP
from tests.support.forges import SimulatedClock
from tests.support.org import commit, git, write
from tests.support.rollouts import Fleet, consumer
from tests.support.sessions import open_session
from tests.support.tools import node_tools, npm_tool

ANGULAR, MARKED = ReleaseTool("semantic-release", reads_mark=False), ReleaseTool("release-please")
CHANGESETS = {".changeset/config.json": '{"baseBranch": "main"}', ".changeset/README.md": "About"}
WITH_ACTION = CHANGESETS | {".github/workflows/release.yml": "steps:\n  - uses: changesets/action@v1\n"}
SEMANTIC = {".releaserc.json": "{}"}
PLEASE = {"release-please-config.json": '{"packages": {".": {}}}'}


def package(name, version="1.0.0", **more):
    return json.dumps({"name": name, "version": version, **more}, indent=2) + "\n"


def below(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


MONOREPO = {
    ".changeset/config.json": '{"baseBranch": "main", "ignore": ["@acme/lab-*"]}',
    "package.json": package("root", private=True, workspaces=["packages/*"]),
    "packages/ui/package.json": package("@acme/ui"),
    "packages/young/package.json": package("young", "0.3.0"),
    "packages/still/package.json": package("still"),
    "packages/lab/package.json": package("@acme/lab-one"),
    "packages/site/package.json": package("site", private=True),
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (CHANGESETS, ("changesets", None, True)),
        (WITH_ACTION, ("changesets", "changeset-release/{base}", True)),
        (SEMANTIC, ("semantic-release", None, False)),
        ({"release.config.mjs": "export default {preset: 'conventionalcommits'}"}, ("semantic-release", None, True)),
        (
            {"package.json": package("a", devDependencies={"semantic-release": "^24"})},
            ("semantic-release", None, False),
        ),
        ({".gitlab-ci.yml": "script:\n  - npx semantic-release\n"}, ("semantic-release", None, False)),
        ({"pyproject.toml": "[tool.semantic_release]\n"}, ("python-semantic-release", None, True)),
        (PLEASE, ("release-please", "release-please--branches--{base}", True)),
        ({".releaserc.yml": "preset: eslint\n"}, None),
        ({".gitlab-ci.yml": "# npx semantic-release\n", "package.json": package("a", scripts={"release": "x"})}, None),
    ],
)
def test_a_tool_is_known_by_its_files(tmp_path, files, expected):
    write(tmp_path, files)
    tool = release_tool_of(tmp_path)
    assert (tool and (tool.name, tool.pull_branch, tool.reads_mark)) == expected


def test_each_changed_file_goes_by_the_nearest_tool(tmp_path):
    write(tmp_path, below("web", CHANGESETS) | below("cli", SEMANTIC) | below("tests/fixtures/a", SEMANTIC))
    write(tmp_path, {"api/pyproject.toml": "[tool.semantic_release]\n"})

    def names(*paths):
        return [tool.name for tool in release_tools_for(tmp_path, paths)]

    assert names() == names("README.md", "tests/fixtures/a/index.js") == []
    assert names("web/src/a.js", "api/a.py") == ["python-semantic-release", "changesets"]
    assert names("cli/a.js", "api/a.py") == ["python-semantic-release and semantic-release"]


RULES = [
    {"type": "fix", "release": False},
    {"type": "bug", "release": "patch"},
    {"type": "docs", "scope": "READ*", "release": "patch"},
    {"type": "feat", "release": "minor"},
    {"scope": "internal", "release": False},
]
WITH_RULES = {"plugins": [["@semantic-release/commit-analyzer", {"releaseRules": RULES}], "@semantic-release/npm"]}
IN_JAVASCRIPT = """// releaseRules: see the handbook
module.exports = { plugins: [['@semantic-release/commit-analyzer', {
\treleaseRules: [
\t\t{type:'fix', release:false}, // It's too noisy.
\t\t{ type: 'bug', release: 'patch' }, { type: "docs", scope: "READ*", release: "patch" },
\t\t{ type: 'feat', release: 'minor' }, { scope: 'internal', release: false },
\t],
}]] }
"""
BY_THE_RULES = {
    "fix: it": Level.NONE,
    "bug: it": Level.PATCH,
    "perf: it": Level.PATCH,
    "docs(README): it": Level.PATCH,
    "docs: it": Level.NONE,
    "feat(internal): it": Level.NONE,
    "feat: it\n\nBREAKING CHANGE: gone": Level.MINOR,
    "chore: it\n\nBREAKING CHANGE: gone": Level.MAJOR,
}


@pytest.mark.parametrize(
    "files",
    [
        {".releaserc": json.dumps(WITH_RULES, indent="\t")},
        {".releaserc.yml": yaml.safe_dump(WITH_RULES)},
        {"package.json": package("a", release=WITH_RULES)},
        {"release.config.cjs": IN_JAVASCRIPT},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_repos_own_rules_decide_the_level_and_the_wording(tmp_path, files):
    write(tmp_path, files)
    tool = release_tool_of(tmp_path)
    assert ({one: level_read(tool, [one]) for one in BY_THE_RULES}, tool.has_unread_rules) == (BY_THE_RULES, False)
    titles = [
        Convention(tool, level).title(text) for level, text in ((Level.PATCH, "Mend it"), (Level.NONE, "bug: it"))
    ]
    assert titles == ["bug: mend it", "bug: it"]
    assert level_read(tool, [Convention(tool, Level.MAJOR).message("Drop it")]) == Level.MAJOR
    assert not Convention(tool, Level.PATCH, "internal").is_heard("Mend it")


@pytest.mark.parametrize("rules", ["require('./rules')", "[...shared, {type: 'a', release: 'patch'}]", "[{tag: 'A'}]"])
def test_rules_that_cannot_be_read_are_known_to_be_there(tmp_path, rules):
    write(tmp_path, {"release.config.js": f"module.exports = {{\n  releaseRules: {rules},\n}}"})
    assert release_tool_of(tmp_path).has_unread_rules


def test_python_semantic_releases_own_tags_decide_the_level(tmp_path):
    tags = 'patch_tags = ["bug", "mend"]\nallowed_tags = ["fix", "bug", "feat", "docs"]\n'
    write(tmp_path, {"pyproject.toml": f"[tool.semantic_release.commit_parser_options]\n{tags}"})
    levels = [level_read(release_tool_of(tmp_path), [f"{kind}: it"]) for kind in ("fix", "bug", "feat", "docs!")]
    assert levels == list(Level)
    assert level_read(release_tool_of(tmp_path), ["mend: it", "perf!: it"]) == Level.NONE


WORDINGS = [
    (MARKED, Level.NONE, "Tidy the docs", "chore: tidy the docs"),
    (MARKED, Level.PATCH, "API keys expire", "fix: API keys expire"),
    (MARKED, Level.PATCH, "perf(ui): Cache it", "perf(ui): Cache it"),
    (MARKED, Level.MINOR, "fix(ui): add variants\n\nWhy.", "feat(ui): add variants\n\nWhy."),
    (MARKED, Level.MAJOR, "Drop primary", "feat!: drop primary\n\nBREAKING CHANGE: Drop primary"),
    (MARKED, Level.MAJOR, "refactor: drop it\n\nBREAKING CHANGE: gone", "refactor!: drop it\n\nBREAKING CHANGE: gone"),
    (ANGULAR, Level.MAJOR, "Drop primary", "feat: drop primary\n\nBREAKING CHANGE: Drop primary"),
    (ANGULAR, Level.MAJOR, "fix!: drop primary", "fix: drop primary\n\nBREAKING CHANGE: Drop primary"),
]


@pytest.mark.parametrize(("tool", "level", "text", "expected"), WORDINGS)
def test_a_message_declares_its_level(tool, level, text, expected):
    convention = Convention(tool, level)
    assert convention.message(text) == convention.message(expected) == expected
    assert level_read(tool, [expected]) == level


def proposed(machine, world, files, *, intent="Change the button", **plan):
    local = open_session(machine, world.add("ui", {"package.json": package("ui")} | files), intent=intent)
    amend_plan(local, **plan)
    return local, local.workspace / "ui"


def propose(local, **options):
    assert open_pull_requests(local, PullOptions(**options), clock=SimulatedClock()).unsent == []


def notes(path, revision="HEAD"):
    names = git(path, "ls-tree", "--name-only", revision, ".changeset/").split()
    return sorted(git(path, "show", f"{revision}:{name}") for name in names if "/poly-" in name)


def subjects(path, span="origin/main..HEAD"):
    return git(path, "log", "--reverse", "--no-merges", "--format=%s", span).splitlines()


@pytest.mark.slow
def test_a_changeset_follows_the_plan_and_takes_no_verdict_away(machine, org):
    machine.configure(repos={"*": CHEAP})
    local, path = proposed(machine, org, CHANGESETS)
    commit(path, {"index.js": ""}, "Work")
    verify(local)
    assert [one.for_release for one in outgoing_work(local, PullOptions())] == [
        "a release note for changesets: ui (patch)"
    ]
    assert [open_pull_requests(local).state for _ in range(2)] == ["passed", "passed"]
    assert notes(path) == ['---\n"ui": patch\n---\n\nChange the button']
    assert subjects(path) == ["Work", "Add a release note"]

    amend_plan(local, features=["ui"])
    assert parse_plan("\n".join(plan_lines(local.state().plan)), local.state()) == ([], [], ["ui"])
    propose(local)
    assert [note.split("\n")[1] for note in notes(path)] == ['"ui": minor', '"ui": patch']


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edits", "options", "expected"),
    [
        ({"index.js": "", ".changeset/mine.md": "---\n'ui': minor\n---\nMine\n"}, {}, []),
        pytest.param({"index.js": "", ".changeset/mine.md": "---\n---\n"}, {}, [], marks=pytest.mark.exhaustive),
        pytest.param({"docs/guide.md": ""}, {}, ["---\n---"], marks=pytest.mark.exhaustive),
        ({"index.js": ""}, {"message": "chore: tidy"}, ["---\n---"]),
    ],
)
def test_no_release_is_made_up(machine, org, edits, options, expected):
    local, path = proposed(machine, org, CHANGESETS)
    write(path, edits)
    propose(local, **options)
    propose(local)
    assert notes(path) == expected


@pytest.mark.slow
def test_each_tool_below_the_root_gets_what_it_needs(machine, org):
    files = below("web", CHANGESETS | {"package.json": package("web")}) | below("cli", SEMANTIC)
    local, path = proposed(machine, org, files)
    write(path, {"web/index.js": "", "cli/docs/guide.txt": ""})
    propose(local)
    assert [note.read_text() for note in path.glob("web/.changeset/poly-*")] == [
        '---\n"web": patch\n---\n\nChange the button\n'
    ]
    commit(path, {"cli/index.js": ""}, "Work")
    propose(local)
    assert subjects(path) == ["chore: change the button", "Work", "fix: change the button"]


@pytest.mark.slow
def test_no_empty_commit_is_added_that_the_rules_would_not_hear(machine, org):
    rules = {"releaseRules": [{"type": "*", "release": False}]}
    local, path = proposed(machine, org, {".releaserc.json": json.dumps(rules)})
    commit(path, {"index.js": ""}, "Work")
    propose(local)
    assert subjects(path) == ["Work"]


def in_a_monorepo(machine, org):
    local, path = proposed(machine, org, MONOREPO, breaking=["ui"])
    write(path, {f"packages/{name}/index.js": "" for name in ("ui", "young", "lab", "site")} | {"build.js": ""})
    propose(local)
    return path


@pytest.mark.slow
def test_a_changeset_names_only_the_changed_packages_that_the_tool_releases(machine, org):
    assert notes(in_a_monorepo(machine, org)) == ['---\n"@acme/ui": major\n"young": minor\n---\n\nChange the button']


@pytest.mark.slow
def test_commits_and_the_title_are_conventional_and_follow_the_plan(machine, forge):
    local, path = proposed(machine, forge, SEMANTIC)
    write(path, {"index.js": ""})
    propose(local)
    write(path, {"index.js": "again"})
    propose(local, message="Address the review")
    assert subjects(path) == ["fix: change the button", "chore: address the review"]
    assert forge.pull("ui").title == "fix: change the button"

    amend_plan(local, breaking=["ui"])
    propose(local)
    propose(local)
    assert (subjects(path)[2:], forge.pull("ui").title) == (["feat: change the button"], "fix: change the button")
    assert "\n\nBREAKING CHANGE: Change the button\n\nPoly-Session: " in git(path, "log", "-1", "--format=%B")

    forge.protect("ui", squash_only=True)
    forge.report("ui", git(path, "rev-parse", "HEAD"), "test", "passed")
    assert land(local, clock=SimulatedClock()).state == "landed"
    squashed = git(forge.repo("ui").folder, "log", "-1", "--format=%B", "main")
    assert squashed == "fix: change the button (#1)\n\nBREAKING CHANGE: Change the button"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "message", "added"),
    [
        (PLEASE, "Rework it", ["fix: change the button"]),
        pytest.param(PLEASE, "feat: rework it", [], marks=pytest.mark.exhaustive),
        (PLEASE, "refactor: rework it", []),
        pytest.param(SEMANTIC, "feat!: rework it", ["feat: change the button"], marks=pytest.mark.exhaustive),
        ({"release-please-config.json": '{"packages": {"a": {}, "b": {}}}'}, "Rework it", []),
    ],
)
def test_an_agents_commit_is_not_reworded(machine, org, files, message, added):
    local, path = proposed(machine, org, files)
    commit(path, {"index.js": ""}, message)
    propose(local)
    assert subjects(path) == [message, *added]


@pytest.mark.slow
def test_a_rollout_releases_only_where_users_get_the_new_range(machine, org):
    for_tests = {"package.json": package("tool", devDependencies={"ui": "^1.0.0"})}
    fleet = Fleet(
        machine, org, a=consumer("a") | SEMANTIC, b=consumer("b") | CHANGESETS, c=consumer("c") | PLEASE | for_tests
    )
    fleet.start()
    fleet.approve()
    branch = fleet.local.state().branch
    assert subjects(org.url("a"), f"main..{branch}") == ["fix(deps): update ui to 2.0.0"]
    assert notes(org.url("b"), branch) == ['---\n"b": patch\n---\n\nUpdate ui to 2.0.0']
    assert subjects(org.url("c"), f"main..{branch}") == ["chore(deps): update ui to 2.0.0"]
    assert land(fleet.local, clock=SimulatedClock()).state == "landed"
    assert machine.json("list")["sessions"][0]["landed"]


def chain(machine, org, upstream, downstream):
    machine.configure(repos={"*": CHEAP | {"released_by": "tag"}})
    (machine.root / ".npmrc").write_text("offline=true\n")
    app = org.add("app", {"package.json": package("app", dependencies={"ui": "^1.0.0"})} | downstream)
    local = open_session(machine, org.add("ui", {"package.json": package("ui")} | upstream), app)
    write(local.workspace / "ui", {"index.js": ""})
    propose(local)
    verify(local)
    return local


@pytest.mark.slow
@pytest.mark.parametrize(
    ("upstream", "branch", "downstream"),
    [
        pytest.param(WITH_ACTION, "changeset-release/main", SEMANTIC, marks=pytest.mark.exhaustive),
        (PLEASE, "release-please--branches--main--components--ui", CHANGESETS),
    ],
)
def test_a_landing_shows_the_release_pull_request_and_waits_for_it(machine, org, upstream, branch, downstream):
    local = chain(machine, org, upstream, downstream)
    assert "wait for someone to merge the release pull request" in plan_landing(local).repos[0].steps[1]
    assert land(local, LandOptions(timeout=0)).state == "pending"

    git(clone := org.clones / "ui", "pull", "--quiet", "origin", "main")
    commit(clone, {"package.json": package("ui", "1.0.1")}, "Release")
    git(clone, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
    waiting = land(local, LandOptions(timeout=0))
    assert reasons(waiting) == {"ui": f"still waiting for its release pull request, the branch {branch}"}

    def merge_it():
        git(clone, "push", "--quiet", "origin", "HEAD:main", "HEAD:refs/tags/v1.0.1")

    assert land(local, clock=SimulatedClock(merge_it)).state == "landed"
    assert '"^1.0.1"' in git(org.url("app"), "show", "main:package.json")
    if downstream is SEMANTIC:
        assert subjects(org.url("app"), "main^..main") == ["fix(deps): update to ui 1.0.1"]
    else:
        assert notes(org.url("app"), "main") == ['---\n"app": patch\n---\n\nUpdate to ui 1.0.1']


@pytest.mark.slow
def test_nothing_merges_if_the_release_would_be_less_than_the_plan_declares(machine, org):
    local = chain(machine, org, SEMANTIC, {})
    amend_plan(local, breaking=["ui"])
    assert (
        reasons(land(local))["ui"]
        == "the plan calls for a major release of ui, and semantic-release would not make one"
    )
    propose(local)
    assert plan_landing(local).state == "ready"


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_package_that_changesets_does_not_know_is_not_held_to_it(machine, org):
    change = Lander(machine, org, release=None, ui=[], app=["ui"])
    change.commit("ui", WITH_ACTION | {"package.json": package("site")})
    waiting = "wait for a tag for a new version of ui (its manifest still says 1.0.0)"
    assert change.green().plan().repos[0].steps == ["merge", waiting]


@pytest.mark.exhaustive
def test_changesets_itself_reads_what_poly_wrote(machine, org):
    path, tool = in_a_monorepo(machine, org), npm_tool("@changesets/cli@2.31.1") / "@changesets/cli/bin.js"
    status = [node_tools() / "node", tool, "status", "--since=origin/main", "--output=plan.json"]
    subprocess.run(status, cwd=path, env=machine.env, check=True)
    releases = json.loads((path / "plan.json").read_text())["releases"]
    assert {one["name"]: one["newVersion"] for one in releases} == {"@acme/ui": "2.0.0", "young": "0.4.0"}


ANALYSERS = (
    "@semantic-release/commit-analyzer@13.0.1",
    "conventional-changelog-conventionalcommits@9.1.0",
    "release-please@17.9.0",
)
_ANALYSING = """
import { analyzeCommits } from "@semantic-release/commit-analyzer";
import { parseConventionalCommits } from "release-please/build/src/commit.js";
const levels = [];
for (const [message, preset] of JSON.parse(process.argv[1])) {
  const context = { commits: [{ hash: "1", message }], logger: { log() {} }, cwd: process.cwd() };
  const parsed = parseConventionalCommits([{ sha: "1", message, files: [] }]);
  const has = (type) => parsed.some((one) => one.type === type);
  const please = parsed.some((one) => one.breaking) ? "major" : has("feat") ? "minor" : has("fix") || has("perf");
  levels.push([(await analyzeCommits({ preset }, context)) ?? "none", please === true ? "patch" : please || "none"]);
}
console.log(JSON.stringify(levels));
"""


@pytest.mark.exhaustive
def test_semantic_release_and_release_please_read_the_level_that_poly_meant(machine):
    modules = npm_tool(*ANALYSERS)
    cases = [(tool, f"{message}\n\nPoly-Session: 3f9c21") for tool, _, _, message in WORDINGS]
    cases += [(ANGULAR, "feat!: drop primary"), (MARKED, "feat!: drop primary")]
    asked = json.dumps([[message, "conventionalcommits" if tool.reads_mark else "angular"] for tool, message in cases])
    command = [node_tools() / "node", "--input-type=module", "--eval", _ANALYSING, asked]
    answers = json.loads(subprocess.run(command, cwd=modules.parent, env=machine.env, stdout=subprocess.PIPE).stdout)
    assert answers == [[str(level_read(one, [message])) for one in (tool, MARKED)] for tool, message in cases]


@pytest.mark.exhaustive
def test_semantic_release_reads_a_repos_own_rules_as_poly_does(machine):
    modules = npm_tool(*ANALYSERS)
    code = """import { analyzeCommits } from "@semantic-release/commit-analyzer";
    const [releaseRules, messages] = JSON.parse(process.argv[1]);
    for (const message of messages) {
      const context = { commits: [{ hash: "1", message }], logger: { log() {} }, cwd: process.cwd() };
      console.log((await analyzeCommits({ releaseRules }, context)) || "none");
    }"""
    command = [node_tools() / "node", "--input-type=module", "--eval", code, json.dumps([RULES, list(BY_THE_RULES)])]
    answers = subprocess.check_output(command, cwd=modules.parent, env=machine.env, text=True).split()
    assert answers == list(map(str, BY_THE_RULES.values()))
