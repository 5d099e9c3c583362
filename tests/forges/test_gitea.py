import pytest

from polyharness.config import load_config
from polyharness.forges import forge_for
from tests.support.gitea import gitea, gitea_server  # noqa: F401

pytestmark = pytest.mark.slow


def test_a_public_repo_of_a_hidden_organisation_is_not_public(gitea, home):  # noqa: F811
    gitea.public.add("ui")
    gitea.add("ui")
    forge = forge_for(load_config(home), gitea.host)
    assert forge.login() == gitea.login
    assert [(repo.clone_url, repo.visibility) for repo in forge.repos(gitea.name)] == [(gitea.url("ui"), "public")]
    gitea.server.api("PATCH", f"/orgs/{gitea.name}", {"visibility": "limited"})
    assert forge.remote(f"{gitea.name}/ui").describe().visibility == "internal"
