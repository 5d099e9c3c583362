import pytest

from polyharness.base.errors import PolyError
from polyharness.repos.address import Address


def test_every_spelling_of_a_hosted_repo_is_one_repo():
    spellings = [
        "https://git.example/acme/ui",
        "https://token@Git.Example:8443/Acme/UI.git/",
        "git@git.example:acme/ui.git",
        "ssh://git@git.example:2222/acme/ui.git",
    ]
    assert {Address.parse(text).identity for text in spellings} == {"git.example/acme/ui"}


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("https://me:p%40ss@git.example/a/b.git", "https://git.example/a/b.git"),
        ("https://token@git.example/a/b?private_token=x", "https://git.example/a/b"),
        ("ssh://git:pass@git.example/a/b", "ssh://git@git.example/a/b"),
    ],
)
def test_credentials_are_dropped(given, stored):
    assert Address.parse(given).url == stored


@pytest.mark.parametrize(
    "text", ["", "--upload-pack=x", "ext::sh -c x", "ssh://-oProxyCommand=x/a", "ftp://h/a", "a\nb"]
)
def test_what_git_would_take_for_an_option_or_a_command_is_refused(text):
    with pytest.raises(PolyError, match="not a git address"):
        Address.parse(text)


def test_a_local_repo_is_named_by_its_folder(tmp_path):
    names = {
        Address.parse(text).name for text in (f"{tmp_path}/ui.git", f"file://{tmp_path}/ui", f"{tmp_path}/ui/.git")
    }
    assert names == {"ui"}
