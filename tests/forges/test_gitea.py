import os

import pytest

from polyharness.forges import ForgeError
from tests.forges.conftest import connect

pytestmark = pytest.mark.slow


def test_a_public_repo_of_a_hidden_organisation_is_not_public(gitea, home):
    gitea.public.add("ui")
    gitea.add_empty("ui")
    gitea.server.api("PATCH", f"/orgs/{gitea.name}", {"visibility": "limited"})
    assert connect(home, gitea).remote(f"{gitea.name}/ui").describe().visibility == "internal"


def test_a_missing_scope_is_named(gitea, home):
    gitea.add_empty("ui")
    os.environ["GITEA_TOKEN"] = gitea.server.token(gitea.login, ["read:user"])
    with pytest.raises(ForgeError, match="read:repository"):
        connect(home, gitea).remote(f"{gitea.name}/ui").describe()
