import pytest

from polyharness.base.errors import PolyError
from polyharness.base.progress import sent_to
from polyharness.config import load_config
from polyharness.config.patterns import NamedRepo
from polyharness.repos.known import find_repo
from polyharness.repos.team_graph import load_graph
from polyharness.team.config import drop
from polyharness.team.stores import list_stores
from polyharness.verify.subjects import outside_subjects
from tests.support.fake_secrets import github_token
from tests.support.memory import Notices
from tests.support.stores import editions_to_write
from tests.team.publishing import agree, notices_of_sync, put_graph

pytestmark = pytest.mark.slow

COMMANDS = '[repos.ui]\ntest = "make test"\n'
EDGE = '[[graph.add]]\nconsumer = "ui"\nproducer = "shop"\nname = "{}"\n'


def state(person):
    return person.sync().stores[0].config


def settings(person, repo="ui"):
    return load_config(person.home).for_repo(NamedRepo(repo))


def manual_edges(person):
    return [edge.name for edge in load_graph(person.home).edges if edge.kind == "manual"]


def test_nothing_counts_until_it_is_accepted_and_a_changed_command_asks_again(acme, job, newcomer):
    assert state(newcomer) == "none"
    sources = f'sources = ["{acme.remotes}"]\n'
    job.publish(sources + COMMANDS + EDGE.format("queue"))
    assert (state(newcomer), settings(newcomer).test, manual_edges(newcomer)) == ("offered", None, [])
    assert not find_repo(newcomer.home, "ui").indexed

    assert '+ repos.ui.test = "make test"' in agree(newcomer)
    assert (state(newcomer), settings(newcomer).test, manual_edges(newcomer)) == ("accepted", "make test", ["queue"])
    assert find_repo(newcomer.home, "ui").indexed

    job.publish(f"# Reworded\n{sources}{COMMANDS}{EDGE.format('table')}")
    assert (state(newcomer), manual_edges(newcomer)) == ("accepted", ["table"])

    job.publish(sources + COMMANDS.replace("make test", "make evil") + EDGE.format("table"))
    assert (state(newcomer), settings(newcomer).test) == ("changed", "make test")
    assert agree(newcomer) == ['- repos.ui.test = "make test"', '+ repos.ui.test = "make evil"']
    assert settings(newcomer).test == "make evil"

    assert drop(newcomer.home)
    assert (state(newcomer), settings(newcomer).test) == ("offered", None)


@pytest.mark.parametrize(
    "changed",
    [
        COMMANDS + 'env = { LD_PRELOAD = "x.so" }',
        COMMANDS + 'store = "default"',
        COMMANDS + '[repos.ui.projects.web]\nsetup = "x"',
        'sources = ["github:others"]\n' + COMMANDS,
    ],
)
def test_whatever_decides_what_runs_or_who_reads_asks_again(job, newcomer, changed):
    job.publish(COMMANDS)
    agree(newcomer)
    job.publish(changed, refresh=False)
    assert state(newcomer) == "changed"


def test_ones_own_config_wins(acme, job, newcomer):
    job.index(acme.remotes)
    team = COMMANDS + 'setup = "make deps"\nprojects.web = { test = "yarn test", timeout = 9 }\n' + EDGE.format("queue")
    job.publish(team + '[[graph.remove]]\nproducer = "ui"')
    newcomer.sync()
    agree(newcomer)
    own = {"add": [{"consumer": "shop", "producer": "ui"}], "remove": [{"name": "queue"}]}
    newcomer.machine.configure(repos={"*": {"test": "mine"}}, graph=own)
    ui = settings(newcomer)
    assert (ui.test, ui.setup, ui.projects["web"].test, ui.projects["web"].timeout) == ("mine", "make deps", None, 9)
    assert [edge.name for edge in load_graph(newcomer.home).edges] == ["config"]


def test_a_tie_to_a_store_that_one_lacks_keeps_the_session_at_home(acme, job, newcomer):
    job.publish('[repos.ui]\nstore = "payments"')
    agree(newcomer)
    newcomer.start(acme.url("ui"))
    with pytest.raises(PolyError, match="tied to the store payments, which your config does not have"):
        newcomer.share()
    with sent_to(notices := Notices()):
        assert [store.name for store in list_stores(newcomer.home)] == ["default"]
    assert notices.all[0].startswith("ui is tied to the store payments, which your config does not have.")


def test_only_repos_inside_an_accepted_source_are_trusted(acme, job, newcomer, store):
    job.publish('sources = ["gitea:git.example/acme"]', refresh=False)
    agree(newcomer)
    paths = {"a": "acme/a", "b": "acme-b/b", "c": "acme/../c/c", "d": "acme/%2E%2e/d/d"}
    put_graph(newcomer, store, [({"name": n, "url": f"https://git.example/{path}"}, {}) for n, path in paths.items()])
    newcomer.sync()
    assert [name for name in paths if find_repo(newcomer.home, name).indexed] == ["a"]
    [refusal] = outside_subjects(newcomer.start(acme.url("ui")), ["b"]).values()
    assert "outside your sources" in refusal.message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("store = 's3://elsewhere'", "unknown setting, store"),
        ("[agents.claude]\ncommand = ['x']", "unknown setting, agents"),
        ("[forges.'h.example']\nkind = 'gitea'", "unknown setting, forges"),
        ("[repos.ui]\ncopy = ['~/.ssh']", "belongs in each person's own config"),
        ("[repos.ui]\nstore = 's3://elsewhere'", "must be a name"),
        ("sources = ['../up']", "is not an organisation, a URL or an absolute path"),
        ("sources = ['ext::sh -c x']", "is not a git address"),
        ("[[", "not valid TOML"),
    ],
)
def test_a_config_that_oversteps_is_neither_published_nor_offered(job, newcomer, store, text, said):
    with pytest.raises(PolyError, match=said):
        job.publish(text)
    with editions_to_write(job.home, store) as editions:
        editions.put("config", {}, [("config.toml", text.encode())])
    assert said in notices_of_sync(newcomer)
    with pytest.raises(PolyError, match=said) as raised:
        agree(newcomer)
    assert "poly team publish --config" in raised.value.hint


def test_an_empty_file_does_not_replace_the_config(job, newcomer):
    job.publish('[repos.ledger]\nstore = "payments"')
    with pytest.raises(PolyError, match="has no settings"):
        job.publish("# Nothing\n")
    assert agree(newcomer) == ['+ repos.ledger.store = "payments"']


def test_a_config_without_its_file_is_damaged_not_empty(newcomer, store):
    with editions_to_write(newcomer.home, store) as editions:
        editions.put("config", {}, [])
    with pytest.raises(PolyError, match="is damaged") as raised:
        agree(newcomer)
    assert "--config FILE" in raised.value.hint


def test_the_job_names_an_edge_whose_repo_is_misspelt(acme, job):
    job.index(acme.remotes)
    with sent_to(notices := Notices()):
        job.publish('[[graph.add]]\nconsumer = "shopp"\nproducer = "ui"')
    assert any("team.toml names shopp, which is not indexed" in notice for notice in notices.all)


def test_a_secret_is_not_published(job):
    with pytest.raises(PolyError, match="has a secret at line 3"):
        job.publish(f'{COMMANDS}env.TOKEN = "{github_token()}"')


def test_the_commands_as_a_team_types_them(acme, job, newcomer):
    (job.machine.root / "team.toml").write_text(f'sources = ["{acme.remotes}"]\n[repos.ui]\ntest = "a\\u001b[2Kb"')
    assert job.machine.json("team publish", "--config", "team.toml")["repos"] == 2
    poly = newcomer.machine.poly
    said = poly("sync").stdout
    assert "a graph of 2 repos, indexed " in said
    assert "until you run `poly team accept`" in said

    asked = poly("team", "accept", code=2).stderr
    assert r'+ repos.ui.test = "a\u001b[2Kb"' in asked
    assert not newcomer.home.team_config_file.exists()
    poly("team", "accept", "--yes")
    assert newcomer.machine.json("team show")["settings"][0] == f'sources += "{acme.remotes}"'
    assert newcomer.machine.json("index", "--team")["repos"] == 2
