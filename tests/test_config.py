import pytest

from polyharness.config import load_config, set_config_value
from polyharness.errors import PolyError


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
        ("store = nope", "line 1", "Mend that line"),
        ('defualt_agent = "codex"', "unknown setting, defualt_agent", "Did you mean default_agent?"),
        ('[repos.ui]\ntests = "make"', "unknown setting, repos.ui.tests", "Did you mean test?"),
        ('context_repos = "acme/standards"', "wrong value for context_repos", "Mend that setting"),
        ('branch = "{user}/{name}"', "only placeholders", "Mend that setting"),
    ],
)
def test_a_fault_is_named_with_its_place(home, text, message, hint):
    save(home, text)
    with pytest.raises(PolyError, match=message) as raised:
        load_config(home)
    assert hint in raised.value.hint


def test_a_repos_own_table_wins_over_a_glob(home):
    save(home, '[repos."acme/ui"]\ntest = "own"\n[repos."acme/*"]\ntest = "all"\nsetup = "all"\n')
    ui, web = (load_config(home).for_repo(name) for name in ("acme/ui", "acme/web"))
    assert (ui.test, ui.setup, web.test) == ("own", "all", "all")


def test_setting_a_value_keeps_comments_and_tables(home):
    save(home, '# Mine\n[repos.ui]\ntest = "make"  # quick\n')
    set_config_value(home, ["store"], "/srv/store.git")
    assert load_config(home).store == "/srv/store.git"
    assert all(comment in home.config_file.read_text() for comment in ("# Mine", "# quick"))
