import os

import httpx
import pytest

from polyharness.config.forges import ForgesConfig
from polyharness.forges import ForgeError, forge_for
from polyharness.forges.site import find_site
from polyharness.forges.tokens import find_token

HOSTS = ["github.com", "acme.ghe.com", "gitlab.com", "codeberg.org", "one.example", "two.example"]


def configured(**kinds):
    return ForgesConfig(forges={f"{name}.example": {"kind": kind} for name, kind in kinds.items()})


def hosts_with_a_token(config):
    return [host for host in HOSTS if (site := find_site(config, host)) and find_token(config, site)]


@pytest.mark.parametrize(
    ("variables", "config", "hosts"),
    [
        ({"GITHUB_TOKEN": "t"}, configured(one="github"), ["github.com"]),
        ({"GH_ENTERPRISE_TOKEN": "t"}, configured(one="github"), ["one.example"]),
        ({"GH_ENTERPRISE_TOKEN": "t"}, configured(one="github", two="github"), []),
        ({"GITHUB_TOKEN": "t", "GITHUB_SERVER_URL": "https://one.example"}, configured(one="github"), ["one.example"]),
        ({"GH_TOKEN": "t", "GH_HOST": "acme.ghe.com"}, configured(), ["acme.ghe.com"]),
        ({"GITHUB_TOKEN": "t", "GH_HOST": "acme.ghe.com"}, configured(), ["acme.ghe.com"]),
        ({"GH_TOKEN": "t", "GH_HOST": "one.example"}, configured(one="github"), ["github.com"]),
        ({"GITLAB_TOKEN": "t"}, configured(), ["gitlab.com"]),
        ({"GITLAB_TOKEN": "t"}, configured(one="gitlab"), ["one.example"]),
        ({"GITLAB_TOKEN": "t", "GITLAB_HOST": "two.example"}, configured(one="gitlab", two="gitlab"), ["two.example"]),
        ({"GITEA_TOKEN": "t"}, configured(one="gitea", two="gitlab"), ["one.example"]),
        ({"GITEA_TOKEN": " "}, configured(one="gitea"), []),
        (
            {"GITHUB_TOKEN": "t"},
            ForgesConfig(forges={"one.example": {"kind": "github", "token_env": "GITHUB_TOKEN"}}),
            ["one.example"],
        ),
    ],
)
def test_a_variable_is_for_one_host_at_most(variables, config, hosts):
    os.environ.update(variables)
    assert hosts_with_a_token(config) == hosts


def test_gh_is_asked_about_the_host_and_cannot_pass_on_another_hosts_token(machine):
    script = '#!/bin/sh\n[ -n "$GH_TOKEN" ] && echo "$GH_TOKEN" || { [ "$4" = one.example ] && echo from-gh; }\n'
    (machine.bin / "gh").write_text(script)
    (machine.bin / "gh").chmod(0o755)
    os.environ["GH_TOKEN"] = "for-github-com"
    config = configured(one="github", two="github")
    assert find_token(config, find_site(config, "one.example")).value == "from-gh"
    assert hosts_with_a_token(config) == ["github.com", "one.example"]


def test_a_forge_is_found_by_any_spelling_of_its_host():
    config = ForgesConfig(forges={"Git.example:3000": {"kind": "gitea", "url": "http://git.example:3000/code/"}})
    site = find_site(config, "git.example:3000")
    assert find_site(config, "git.example") == site
    assert (site.url, site.repo_path("code/acme/ui")) == ("http://git.example:3000/code", "acme/ui")
    assert find_site(config, "git.example:4000") is None
    assert find_site(config, "ssh.github.com").url == "https://github.com"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("github.com", "https://api.github.com/repos/acme/ui"),
        ("acme.ghe.com", "https://api.acme.ghe.com/repos/acme/ui"),
        ("one.example", "https://one.example/api/v3/repos/acme/ui"),
        ("gitlab.com", "https://gitlab.com/api/v4/projects/acme%2Fui"),
        ("codeberg.org", "https://codeberg.org/api/v1/repos/acme/ui"),
    ],
)
def test_each_host_is_asked_where_its_api_is(host, url, monkeypatch):
    asked = []
    refusal = httpx.Response(404, request=httpx.Request("GET", url))
    monkeypatch.setattr(httpx.Client, "send", lambda self, request, **_: asked.append(str(request.url)) or refusal)
    with pytest.raises(ForgeError):
        forge_for(configured(one="github"), host).remote("acme/ui").describe()
    assert asked == [url]


@pytest.mark.parametrize("url", ["git.example", "ftp://git.example", "https://me:word@git.example", "http://a:port"])
def test_a_forge_url_must_be_a_plain_web_address(url):
    with pytest.raises(ValueError, match="url"):
        ForgesConfig(forges={"git.example": {"kind": "gitea", "url": url}})
