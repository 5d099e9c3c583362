import json
import shutil
import subprocess

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.job import Progress
from polyharness.base.progress import sent_to
from polyharness.indexing.api import index, remove_sources
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.repos.known import find_repo
from polyharness.repos.questions import affected, list_repos, repos_affected_by
from polyharness.repos.sources import Source, load_sources
from polyharness.repos.team_graph import load_graph
from polyharness_graph.model import Repo
from polyharness_graph.reading import read_repo
from polyharness_graph.tree import MemoryTree
from tests.support.memory import Notices
from tests.support.org import commit, git, pyproject, write

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(org):
    org.add("ui")
    org.add("forms", needs=["ui<2"], branch="trunk")
    org.add("site", needs=["forms"])
    return org


def names(home):
    return [repo.name for repo in load_graph(home).repos]


def serve_at(machine, org, *prefixes):
    """Makes hosted URLs lead to the organisation's folder, through git's own rewriting."""
    for prefix in prefixes:
        git(machine.root, "config", "--global", "--add", f"url.file://{org.remotes}/.insteadOf", prefix)


def test_only_what_changed_is_read_again(home, shop):
    assert index(home, [str(shop.remotes)]).read == ["forms", "site", "ui"]
    assert index(home).read == []
    shop.push("forms", {"pyproject.toml": pyproject("forms", needs=["ui<3"])})
    assert index(home).read == ["forms"]
    assert affected(home, "ui@2.0").direct[0].verdict == "admits"


def test_an_unchanged_folder_starts_no_git(home, shop, monkeypatch):
    index(home, [str(shop.remotes), str(shop.clones)])
    monkeypatch.setattr(subprocess.Popen, "__init__", None)
    assert index(home).repos == 3


def test_an_unchanged_blob_is_not_parsed_again():

    tree = MemoryTree({"pyproject.toml": pyproject("ui")})
    first = read_repo(Repo("ui"), tree)
    tree.read = None
    assert read_repo(Repo("ui"), tree, first.memo).facts == first.facts


def test_a_clone_is_read_at_its_default_branch_and_stands_for_its_origin(home, shop):
    clone = shop.clones / "ui"
    git(clone, "switch", "--create", "experiment")
    commit(clone, {"pyproject.toml": pyproject("renamed")})
    with sent_to(notices := Notices()):
        index(home, [str(shop.clones)])
    assert notices.all[0].startswith("3 clones read as last fetched")
    assert affected(home, "ui").producers == ["ui"]
    repo = find_repo(home, "UI")
    assert (repo.address.url, repo.clone, repo.indexed) == (shop.url("ui"), clone, True)

    with sent_to(notices := Notices()):
        index(home, [str(shop.remotes)])
    assert (names(home), notices.all) == (["forms", "site", "ui"], [])
    assert find_repo(home, "ui") == repo


def test_a_bare_copy_is_a_remote_in_its_own_right(home, shop, tmp_path):
    git(tmp_path, "clone", "--bare", shop.url("ui"), "copy.git")
    index(home, [str(tmp_path / "copy.git")])
    assert find_repo(home, "copy").address.url == str(tmp_path / "copy.git")


def test_bare_repos_are_read_under_gits_safety_setting_unless_they_came_in_a_clone(machine, org):
    org.add("ui")
    org.add("tool")
    git(org.clones / "tool", "clone", "--quiet", "--bare", org.url("ui"), "samples/planted.git")
    org.push("tool", {"samples/planted.git/refs/keep": ""})
    git(org.clones / "tool", "clone", "--quiet", "--bare", org.url("ui"), "samples/mine.git")
    git(machine.root, "config", "--global", "safe.bareRepository", "explicit")
    machine.poly("index", org.remotes, org.clones / "tool/samples")
    assert [repo["name"] for repo in machine.json("repos")["repos"]] == ["mine", "tool", "ui"]


def test_ssh_and_https_reach_one_repo_which_is_fetched_shallowly(machine, home, shop):
    serve_at(machine, shop, "https://git.example/acme/", "git@git.example:acme/")
    shop.push("ui", {"README": "second commit"})
    index(home, ["https://git.example/acme/ui", "git@git.example:acme/ui.git"])
    assert names(home) == ["acme/ui"]
    assert find_repo(home, "ui").name == "acme/ui"
    [copy] = (home.cache / "index/shallow").iterdir()
    assert git(copy, "rev-list", "--count", "--all") == "1"

    sha = shop.push("ui", {"README": "third commit"})
    assert index(home).read == ["acme/ui"]
    assert load_graph(home).repos[0].sha == sha


def test_an_unreachable_repo_keeps_its_facts_and_is_a_problem(machine, home, shop):
    serve_at(machine, shop, "https://git.example/acme/")
    index(home, [f"https://git.example/acme/{name}" for name in ("ui", "forms")])
    shutil.move(shop.url("forms"), shop.url("elsewhere"))
    assert [failure.repo for failure in index(home).failed] == ["acme/forms"]
    answer = affected(home, "ui")
    assert [user.repo for user in answer.direct] == ["acme/forms"]
    assert "Cannot reach" in answer.problems[0].reason


def test_a_mistyped_source_is_refused_and_not_remembered(machine, home, shop, tmp_path):
    serve_at(machine, shop, "https://git.example/acme/")
    for source, cause in (("https://git.example/acme/iu", "Cannot reach"), (str(tmp_path / "no"), "no folder")):
        with pytest.raises(PolyError, match=cause):
            index(home, [source])
    assert index(home, [str(tmp_path / "no"), shop.url("ui")]).repos == 1
    assert [source.location for source in load_sources(home)] == [shop.url("ui")]


def test_removed_and_renamed_repos_leave_the_graph(home, shop):
    index(home, [str(shop.remotes)])
    shutil.move(shop.url("forms"), shop.url("fields"))
    remove_tree(shop.remotes / "site.git")
    assert index(home).removed == ["forms", "site"]
    assert affected(home, "ui").waves == [["fields"]]
    assert remove_sources(home, [str(shop.remotes)]).repos == 0


def test_an_empty_or_damaged_repo_does_not_stop_the_others(home, shop):
    shop.add_empty("new")
    remove_tree(shop.remotes / "site.git/objects")
    (shop.remotes / "site.git/objects").mkdir()
    result = index(home, [str(shop.remotes)])
    assert names(home) == ["forms", "ui"]
    assert [problem.repo for problem in result.problems] == ["new", "site"]
    assert [failure.repo for failure in result.failed] == ["site"]
    assert [problem.repo for problem in affected(home, "ui").problems] == ["site"]


def test_namesakes_are_told_apart(home, shop, tmp_path):
    for team in ("red", "blue"):
        git(tmp_path, "clone", "--bare", shop.url("ui"), f"teams/{team}/ui.git")
    index(home, [str(tmp_path / "teams")])
    assert names(home) == ["blue/ui", "red/ui"]
    with pytest.raises(PolyError, match="could be blue/ui or red/ui"):
        find_repo(home, "ui")
    with pytest.raises(PolyError) as unknown:
        find_repo(home, "rde/ui")
    assert "Did you mean red/ui?" in unknown.value.hint


def test_a_repo_beside_its_bare_namesake_is_told_apart_too(home, shop):
    git(shop.remotes, "init", "ui")
    commit(shop.remotes / "ui", {})
    assert index(home, [str(shop.remotes)]).repos == 4


def test_a_partial_clone_is_not_filled_in(home, shop, tmp_path):
    git(shop.url("ui"), "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", f"file://{shop.url('ui')}", "partial")
    assert "is a partial clone" in index(home, [str(tmp_path / "partial")]).failed[0].reason


class Interrupting(Progress):
    def __init__(self, during):
        self.during = during

    def step(self, text, *, done=None, total=None):
        if text == self.during and done:
            raise KeyboardInterrupt


def test_a_source_that_was_interrupted_early_is_named_as_missing(home, shop):
    index(home, [shop.url("ui")])
    with pytest.raises(KeyboardInterrupt), sent_to(Interrupting("Looking for changes")):
        index(home, [shop.url("forms")])
    assert [problem.repo for problem in affected(home, "ui").problems] == [shop.url("forms")]
    assert (index(home).read, affected(home, "ui").problems) == (["forms"], [])


def test_an_interrupted_index_continues_where_it_stopped(home, shop):
    with pytest.raises(KeyboardInterrupt), sent_to(Interrupting("Reading")):
        index(home, [str(shop.remotes)])
    result = index(home)
    assert len(result.read) < result.repos == 3
    assert result.edges == 2


@pytest.mark.parametrize("damage", [remove_tree, lambda cache: write(cache, {"index/graph.sqlite": "x" * 999})])
def test_the_cache_rebuilds_itself(home, shop, damage):
    index(home, [str(shop.remotes)])
    damage(home.cache)
    assert find_repo(home, "ui").indexed
    assert repos_affected_by(home, "ui@2") == ["ui", "forms", "site"]


def test_removing_a_source_after_the_cache_was_cleared_keeps_the_others(home, shop):
    index(home, [shop.url("ui"), shop.url("forms")])
    remove_tree(home.cache)
    assert remove_sources(home, [shop.url("forms")]).repos == 1


def test_config_adds_and_removes_edges_without_a_new_index(machine, home, shop):
    shop.add("cron")
    index(home, [str(shop.remotes)])
    machine.configure(graph={"add": [{"consumer": "cron", "producer": "ui"}], "remove": [{"consumer": "form*"}]})
    assert [(edge.consumer, edge.kind) for edge in load_graph(home).edges] == [("site", "package"), ("cron", "manual")]
    assert affected(home, "ui@2").waves == [["cron"]]


def test_filters_narrow_the_list_of_repos(home, shop):
    index(home, [str(shop.remotes)])

    def listed(**filters):
        return [repo.name for repo in list_repos(home, **filters)]

    assert listed(upstream_of="site") == ["forms", "ui"]
    assert listed(downstream_of="ui", direct=True) == ["forms"]
    assert listed(downstream_of="ui", produces="site") == ["site"]
    assert (listed(consumes="ui@1"), listed(consumes="ui@2")) == (["forms"], [])


def test_checkouts_are_read_as_they_are_now_or_at_a_given_commit(home, shop, tmp_path):
    checkouts = {name: shop.clones / name for name in ("ui", "site")} | {"gone": tmp_path / "gone"}
    write(checkouts["site"], {"requirements.txt": "ui", "pyproject.toml": None})
    graph = graph_of_checkouts(home, checkouts)
    assert graph.upstreams("site") == ["ui"]
    assert [problem.repo for problem in graph.problems] == ["gone"]
    assert graph_of_checkouts(home, checkouts, {"site": "HEAD"}).upstreams("site") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("github:acme", ("github", "github.com", "acme")),
        ("GitHub:git.example/acme/", ("github", "git.example", "acme")),
        ("gitlab:acme/web", ("gitlab", "gitlab.com", "acme/web")),
        ("gitlab:git.example/acme/web", ("gitlab", "git.example", "acme/web")),
        ("gitea:git.example:3000/acme", ("gitea", "git.example:3000", "acme")),
    ],
)
def test_an_organisation_is_named_by_its_forge(text, expected):
    assert Source.parse(text).organisation() == expected


def test_an_organisation_on_gitea_is_indexed_with_its_token_alone(machine, home, gitea):
    for name in ("ui", "forms", "old"):
        gitea.add(name, needs=[] if name == "ui" else ["ui"])
    gitea.add("sessions")
    machine.configure(store=gitea.url("sessions"))
    gitea.api("PATCH", "old", body={"archived": True})
    gitea.api("POST", "ui", "/forks", {"organization": gitea.name, "name": "ui-fork"})
    (machine.root / ".git-credentials").unlink()

    def short_names():
        return [name.removeprefix(f"{gitea.name}/") for name in names(home)]

    assert index(home, [f"gitea:{gitea.host}/{gitea.name}"]).edges == 1
    assert short_names() == ["forms", "ui"]
    gitea.api("PATCH", "forms", body={"name": "fields"})
    index(home, archived=True, forks=True)
    assert short_names() == ["fields", "old", "ui", "ui-fork"]
    assert affected(home, "ui").waves == [[f"{gitea.name}/fields", f"{gitea.name}/old"]]


def test_a_plain_question_loads_nothing_slow_and_follows_each_edit_of_config(machine, shop):
    machine.poly("index", shop.clones)

    def ask(*removed):
        machine.configure(graph={"remove": [{"consumer": name} for name in removed]})
        done = machine.poly("affected", "--json", "ui@2.0.0", env={"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        return json.loads(done.stdout)["waves"], loaded & {"pydantic", "typer", "networkx"}

    assert ask() == ([["forms"], ["site"]], {"pydantic"})
    assert ask() == ([["forms"], ["site"]], set())
    assert ask("site") == ([["forms"]], {"pydantic"})
