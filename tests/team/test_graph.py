import gzip
from contextlib import contextmanager
from unittest import mock

import pytest

from benchmarks.organisation import files_of
from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.packing import unpack
from polyharness.base.progress import sent_to
from polyharness.indexing.api import index, remove_sources
from polyharness.lifecycle.new import new_session
from polyharness.machine import doctor
from polyharness.memory.repo_ranking import rank_repos
from polyharness.repos.known import find_repo
from polyharness.repos.published import facts
from polyharness.repos.questions import affected, why
from polyharness.repos.team_graph import load_graph
from polyharness.stores import Location, open_store
from polyharness.team.copying import copy_store
from polyharness_graph import MemoryTree
from polyharness_graph.model import Repo
from polyharness_graph.reading import read_repo
from polyharness_graph.registry import LINKERS
from tests.support.fake_secrets import github_token
from tests.support.memory import Notices
from tests.support.org import pyproject
from tests.support.stores import editions_to_write
from tests.team.publishing import Job, notices_of_sync, put_graph, stored


def names(person):
    return [repo.name for repo in load_graph(person.home).repos]


def verdicts(person, query="ui@2.0.0"):
    return {user.repo: user.verdict for user in affected(person.home, query).direct}


@pytest.mark.slow
def test_a_newcomer_asks_the_graph_without_cloning_and_the_store_keeps_one_edition(acme, store_url, person):
    job, newcomer = Job(person("job", store_url)), person("newcomer", store_url)
    job.index(acme.remotes)
    assert job.publish().repos == 2
    assert newcomer.sync().stores[0].graph.repos == 2
    assert verdicts(newcomer) == {"shop": "excludes"}
    assert why(newcomer.home, "shop", "ui").chains[0].edges[0].file == "pyproject.toml"
    assert newcomer.do(rank_repos, newcomer.home, "dialogs")[0].reasons == [
        'its README says "Buttons, menus and dialogs."'
    ]
    assert not newcomer.home.mirrors.exists()

    acme.push("shop", {"pyproject.toml": pyproject("shop", needs=["ui>=1"])})
    job.publish()
    newcomer.sync()
    assert verdicts(newcomer) == {"shop": "admits"}
    assert len(open_store(newcomer.home, Location.parse(store_url)).entries("published/")) == 1


@pytest.mark.slow
def test_what_a_killed_job_left_in_a_bucket_goes_with_a_later_edition(acme, bucket, person):
    from obstore.store import S3Store

    def killed():
        yield from ((f"facts/{number}", b"%d" % number) for number in range(20))
        raise KeyboardInterrupt

    job = Job(person("job", bucket))
    job.index(acme.remotes)
    with pytest.raises(KeyboardInterrupt), editions_to_write(job.home, bucket) as editions:
        editions.put("graph", {}, killed())
    job.publish(), job.publish()
    objects = S3Store.from_url(bucket, client_options={"allow_http": True}).list("objects").collect()
    assert len({one["path"].rsplit("/", 1)[0] for one in objects}) == 1


def test_a_session_opens_over_published_repos_which_are_foreign_until_their_source_is_accepted(acme, job, newcomer):
    job.index(acme.remotes)
    job.publish()
    newcomer.sync()
    opened = newcomer.do(new_session, newcomer.home, affected=["ui@2.0.0"])
    assert opened.to_install.repos == opened.to_install.foreign == ["ui", "shop"]


@pytest.mark.slow
def test_published_and_own_repos_make_the_graph_that_indexing_them_all_would(org, job, newcomer, person):
    for number in range(10):  # Two of each ecosystem, with lockfiles, APIs and owners.
        org.add(f"acme-{number}", files_of(number))
    urls, reference = [org.url(f"acme-{number}") for number in range(10)], person("reference")
    job.index(*urls[:4], *urls[6:])
    job.publish()
    newcomer.sync()
    index(newcomer.home, urls[3:7])
    index(reference.home, urls)

    joined, whole = load_graph(newcomer.home), load_graph(reference.home)
    assert {edge.kind for edge in whole.edges} == {"package", "api"}
    for part in ("repos", "produces", "consumes", "lockfiles", "edges", "problems"):
        assert getattr(joined, part) == getattr(whole, part)
    for query in ("acme-0@2.0.0", "example:acme-4", "lib7", "GET /acme-1/items/{id}"):
        assert vars(joined.affected(query)) == vars(whole.affected(query)) | {
            "indexed_at": joined.affected(query).indexed_at
        }


def test_ones_own_index_wins_and_is_all_that_one_publishes(acme, job, newcomer, tmp_path):
    job.index(acme.remotes)
    job.publish()
    newcomer.sync()
    acme.push("shop", {"pyproject.toml": pyproject("shop", needs=["ui>=1"])})
    index(newcomer.home, [acme.url("shop")])
    assert verdicts(newcomer) == {"shop": "admits"}

    newcomer.machine.configure(stores={"other": {"url": str(tmp_path / "other.poly")}})
    assert Job(newcomer).publish(store="other").repos == 1

    remove_sources(newcomer.home, [acme.url("shop")])
    assert verdicts(newcomer) == {"shop": "excludes"}


def test_a_repo_that_is_tied_to_another_store_leaves_no_trace(acme, job, store, person, tmp_path):
    acme.add("ledger", {"pyproject.toml": pyproject("ledger", needs=["ui"]), "README.md": "Zanzibar"})
    acme.add_empty("ledger-next")
    narrow = str(tmp_path / "narrow.poly")
    job.index(acme.remotes)
    assert job.publish().repos == 3
    assert job.publish('[repos."ledger*"]\nstore = "payments"').withheld == 1
    assert job.publish().withheld == 1  # By the store's config, which this machine never accepted.
    assert not any(b"ledger" in text or b"Zanzibar" in text for text in stored(job, store, "published/graph").values())

    job.machine.configure(stores={"payments": {"url": narrow}}, repos={"ledger*": {"store": "payments"}})
    job.publish(store="payments")
    insider = person("insider")
    insider.machine.configure(stores={"payments": {"url": narrow}})
    insider.sync()
    assert sorted(verdicts(insider)) == ["ledger", "shop"]

    insider.home.config_file.write_text(f'store = "{store}"')
    insider.sync()
    assert names(insider) == ["shop", "ui"]

    open_store(job.home, Location.parse(narrow)).put("lessons/x", {}, [], after=None)
    copy_store(job.home, narrow, wider := str(tmp_path / "wider.poly"))
    assert stored(job, wider) == {}


def test_secrets_in_manifests_are_not_published(org, job, store):
    pom = "<project><artifactId>a</artifactId><properties><db.password>hunter2</db.password></properties></project>"
    needs = ["a @ git+https://bot:swordfish@git.example/a.git", f"b @ https://files.example/b.zip?t={github_token()}"]
    job.index(org.add("app", {"pom.xml": pom, "pyproject.toml": pyproject("app", needs=needs)}))
    job.publish()
    everything = b"".join(stored(job, store).values()).decode()
    assert "git.example/a.git" in everything
    assert [secret for secret in ("hunter2", "swordfish", github_token()) if secret in everything] == []


def test_a_far_smaller_graph_needs_force(acme, job, person):
    acme.add("blog")
    job.index(acme.remotes)
    job.publish()
    laptop = Job(person("laptop"))
    assert laptop.publish().indexed_at is None
    laptop.index(acme.url("ui"))
    with pytest.raises(PolyError, match="has 3 repos, and this one would have only 1"):
        laptop.publish()
    assert laptop.publish(force=True).repos == 1


def test_a_repo_that_could_not_be_read_is_named_to_everyone(acme, job, newcomer):
    job.index(acme.remotes)
    acme.add("broken")
    remove_tree(acme.remotes / "broken.git/objects")
    (acme.remotes / "broken.git/objects").mkdir()
    assert [failure.repo for failure in job.publish().failed] == ["broken"]
    newcomer.sync()
    assert [problem.repo for problem in affected(newcomer.home, "ui").problems] == ["broken"]


def test_the_configs_sources_decide_and_one_that_fails_is_named_to_everyone(acme, job, newcomer, tmp_path):
    job.index(acme.add("diary"))
    sources = [acme.url("ui"), acme.url("shop"), missing := str(tmp_path / "missing")]
    job.publish(f"sources = {sources}")
    newcomer.sync()
    assert (names(newcomer), [one.repo for one in load_graph(newcomer.home).problems]) == (["shop", "ui"], [missing])
    assert job.publish(f"sources = {sources[:1]}").repos == 1


def test_a_store_names_no_option_command_or_path(newcomer, store):
    wrong = [
        {"name": name} for name in ("--help", "../up", "/etc", "a@b", "a/../b", "a\nb", "~", "https://h.example/a")
    ]
    wrong += [{"url": url} for url in ("--upload-pack=x", "ext::sh -c x", "~/.ssh", "here", "ssh://-oX/a")]
    wrong += [{"sha": "--all"}, {"default_branch": "--force"}]
    product = {"repo": "another", "manifest": "package.json", "line": 1, "ecosystem": "npm", "package": "ui"}
    unusable = [{"produces": [product | {"manifest": "../../x"}]}, {"produces": [product | {"line": "1"}]}, []]
    repos = [({"name": f"bad-{number}"}, own) for number, own in enumerate(unusable)]
    put_graph(newcomer, store, [({}, {"produces": [product]}), *((fields, {}) for fields in wrong), *repos])

    assert f"lists {len(wrong)} repos with an unusable name or address" in notices_of_sync(newcomer)
    graph = load_graph(newcomer.home)
    assert (names(newcomer), graph.produces[0].repo) == (["ui"], "ui")
    assert [problem.repo for problem in graph.problems] == ["bad-0", "bad-1", "bad-2"]


@pytest.mark.slow
def test_a_store_elsewhere_cannot_point_at_a_folder_here(acme, bucket, person):
    newcomer = person("newcomer", bucket)
    put_graph(newcomer, bucket, [({"url": acme.url("ui")}, {})])
    newcomer.sync()
    assert [(repo.name, repo.url) for repo in load_graph(newcomer.home).repos] == [("ui", None)]
    with pytest.raises(PolyError, match="only as the folder"):
        find_repo(newcomer.home, "ui")


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"summary": {"format": 2}}, "A newer poly published graph"),
        ({"about.json": b"SQLite format 3"}, "is damaged"),
        ({"repos.0.jsonl.gz": gzip.compress(b"{}")[:-4]}, "is damaged"),
        ({"facts/00.0.jsonl.gz": gzip.compress(b"{}")[:-4]}, "is damaged"),
        ({"summary": {"repos": 2}}, "is damaged"),
    ],
)
def test_an_edition_that_cannot_be_read_leaves_the_earlier_graph(newcomer, store, fault, said):
    put_graph(newcomer, store, [({}, {})])
    newcomer.sync()
    put_graph(newcomer, store, [({"name": "other"}, {})], **fault)
    assert said in notices_of_sync(newcomer)
    assert names(newcomer) == ["ui"]


def test_facts_that_cannot_be_linked_do_not_take_ones_own_graph_away(acme, newcomer, store):
    index(newcomer.home, [acme.url("shop")])
    use = {"repo": "ui", "manifest": "a.tf", "line": 1, "ecosystem": "terraform", "package": "a/b", "range": ""}
    put_graph(newcomer, store, [({}, {"platforms": ["", [], [], [use]]})])
    assert "graph is damaged, and is not used" in notices_of_sync(newcomer)
    with sent_to(notices := Notices()):
        affected(newcomer.home, "ui")
    assert "graph is damaged, and is not used" in " ".join(notices.all)
    assert names(newcomer) == ["shop"]


def test_an_old_graph_says_so_and_a_deleted_cache_comes_back(newcomer, store):
    put_graph(newcomer, store, [({}, {})], indexed_at=1e9)
    newcomer.sync()
    with sent_to(notices := Notices()):
        affected(newcomer.home, "ui")
    assert "days ago. `poly sync` fetches the latest" in notices.all[0]
    about_data = {one.name: one.state for one in doctor._data(newcomer.home)}
    assert about_data == {"sessions": "ok", "graph": "warning"}
    remove_tree(newcomer.home.cache / "index")
    assert names(newcomer) == ["ui"]
    remove_tree(newcomer.home.cache)
    newcomer.sync()
    assert names(newcomer) == ["ui"]


def test_all_that_the_readers_and_linkers_collect_survives_the_format():
    files = {name: text for number in range(5, 10) for name, text in files_of(number).items()} | {"x/go.mod": "?"}
    files["Podfile"] = "pod 'Charts'"
    reading = read_repo(Repo("acme/all", "https://git.example/acme/all.git"), MemoryTree(files))
    assert set(reading.collected) == {linker.ECOSYSTEM for linker in LINKERS}
    back = facts.from_line(facts.as_line(reading, str), reading.repo)
    assert (back.owners, back.collected) == (reading.owners, reading.collected)
    assert sorted(map(repr, back.facts)) == sorted(map(repr, reading.facts))


@contextmanager
def lines_made():
    with mock.patch.object(facts, "as_line", side_effect=facts.as_line) as made:
        yield lambda: [call.args[0].repo.name for call in made.call_args_list]


@pytest.mark.parametrize("shards", [1, 64])
def test_a_job_works_only_on_the_repos_that_moved_and_publishes_the_same(acme, job, store, monkeypatch, shards):
    def files():
        return {name.partition("/edition/")[2]: text for name, text in stored(job, store).items()}

    monkeypatch.setattr("polyharness.team.graph_files._FEWEST_SHARDS", shards)
    acme.add("ledger", {"README.md": "Zanzibar"})
    job.index(acme.remotes)
    job.publish()
    acme.push("shop", {"pyproject.toml": pyproject("shop", needs=["ui>=1"]), "README.md": "Baskets"})
    job.machine.configure(repos={"ledger": {"store": "payments"}})
    with lines_made() as made:
        job.publish()
    kept = files()
    assert made() == ["shop"]
    assert not any(b"ledger" in text or b"Zanzibar" in text for text in kept.values())
    with lines_made() as made:
        job.publish(force=True, refresh=False)
    assert (sorted(made()), files()) == (["shop", "ui"], kept)


def test_a_secret_that_the_job_learns_of_later_leaves_a_repo_that_has_not_moved(org, job, store):
    secret = "k7Qzplum2Tree"
    job.index(org.add("app", {"pyproject.toml": pyproject("app", needs=[f"a @ https://files.example/{secret}/a.zip"])}))
    job.publish()
    assert secret.encode() in b"".join(stored(job, store).values())
    job.machine.env["FILES_TOKEN"] = secret
    job.publish()
    assert secret.encode() not in b"".join(stored(job, store).values())


def test_a_reader_unpacks_only_the_files_that_changed(acme, job, newcomer):
    job.index(acme.remotes)
    job.publish()
    newcomer.sync()
    acme.push("shop", {"pyproject.toml": pyproject("shop", needs=["ui>=1"]), "README.md": "Baskets"})
    job.publish()
    with mock.patch("polyharness.repos.published.copy.unpack", side_effect=unpack) as unpacked:
        newcomer.sync()
    assert unpacked.call_count == 2  # Its facts and its description.
    assert verdicts(newcomer) == {"shop": "admits"}
    assert newcomer.do(rank_repos, newcomer.home, "baskets")[0].name == "shop"
