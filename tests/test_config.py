import pytest

from polyharness.base.errors import PolyError
from polyharness.config import load_config, set_config_value
from polyharness.config.patterns import NamedRepo
from polyharness.config.repos import RepoSettings


def save(home, text, encoding="utf-8"):
    home.config_file.parent.mkdir(parents=True, exist_ok=True)
    home.config_file.write_bytes(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_reads_the_same_however_it_was_saved(home, encoding):
    save(home, '# Café\r\ndefault_agent = "codex"\r\n', encoding)
    assert load_config(home).default_agent == "codex"


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ("store = nope", "line 1", "Fix that line"),
        ('defualt_agent = "codex"', "unknown setting, defualt_agent", "Did you mean default_agent?"),
        ('[repos.ui]\ntests = "make"', "unknown setting, repos.ui.tests", "Did you mean test?"),
        ('context_repos = "acme/standards"', "wrong value for context_repos", "Fix that setting"),
        ('branch = "{user}/{name}"', "only placeholders", "Fix that setting"),
    ],
)
def test_a_fault_is_named_with_its_place(home, text, message, hint):
    save(home, text)
    with pytest.raises(PolyError, match=message) as raised:
        load_config(home)
    assert hint in raised.value.hint


def test_a_repos_own_table_wins_over_a_glob(home):
    save(home, '[repos."acme/ui"]\ntest = "own"\n[repos."acme/*"]\ntest = "all"\nsetup = "all"\n')
    ui, web = (load_config(home).for_repo(NamedRepo(name)) for name in ("acme/ui", "acme/web"))
    assert (ui.test, ui.setup, web.test) == ("own", "all", "all")


@pytest.mark.parametrize(
    "url",
    [
        "https://git.example/Acme/payments-api.git",
        "git@git.example:acme/payments-api",
        "ssh://git@git.example:2222/acme/payments-api.git/",
    ],
)
def test_a_repo_is_matched_by_its_address_whatever_its_folder_is_called(home, url):
    def is_matched(pattern, url=url):
        save(home, f'[repos."{pattern}"]\ntest = "mine"\n')
        return load_config(home).for_repo(NamedRepo("work", url)).test == "mine"

    by_host = ["git.example/acme/*", "git.example:3000/acme/*", "git@git.example:acme/*", "https://git.example/*", url]
    assert [one for one in ("work", "payments-api", "acme/payments-*", *by_host) if not is_matched(one)] == []
    assert [
        one for one in ("other/*", "other.example/acme/*", "acme", "acme/payments", "git*") if is_matched(one)
    ] == []
    assert is_matched("acme/payments-*", "/srv/git/acme/payments-api.git")
    assert not is_matched("acme/*", "/home/acme/src/diary")


def test_tables_merge_key_by_key(home):
    save(
        home,
        """
        [repos.ui]
        env = { B = "ui", C = "ui" }
        projects.docs.env = { D = "ui" }
        [repos."*"]
        env = { A = "all", B = "all" }
        projects.docs = { test = "all", env = { E = "all" } }
        """,
    )
    config = load_config(home)
    team = {"env": {"A": "team", "T": "team"}, "projects": {"app": {"env": {"C": "team", "F": "team"}}}}
    config.inherit_repos({"ui": RepoSettings(**team)})
    ui = config.for_repo(NamedRepo("ui"))
    assert ui.env == {"A": "all", "B": "ui", "C": "ui", "T": "team"}
    assert (ui.projects["docs"].test, ui.projects["docs"].env) == ("all", {"D": "ui", "E": "all"})
    assert ui.projects["app"].env == {"F": "team"}


def test_a_catch_all_undoes_no_narrower_word_on_where_work_goes(home):
    save(home, '[repos."me/*"]\nshare_to = []\n[repos."*"]\nstore = "default"\n[repos."acme/*"]\nstore = "acme"\n')
    config = load_config(home)
    config.inherit_repos({"payments-*": RepoSettings(store="payments"), "acme/*": RepoSettings(store="team")})
    found = [config.for_repo(NamedRepo(name)) for name in ("acme/payments-api", "acme/ui", "other/ui", "me/diary")]
    assert [one.store for one in found] == ["payments", "acme", "default", "default"]
    assert [one.share_to for one in found] == [["payments"], ["acme"], ["default"], []]


def test_setting_a_value_keeps_comments_and_tables(home):
    save(home, '# Mine\n[repos.ui]\ntest = "make"  # quick\n')
    set_config_value(home, ["store"], "/srv/store.git")
    assert load_config(home).store == "/srv/store.git"
    assert all(comment in home.config_file.read_text() for comment in ("# Mine", "# quick"))
