"""A broken call stops a landing, though every check is green."""

import pytest

from polyharness.indexing.api import index
from polyharness.verify.api import verify
from tests.delivery.landing.conftest import Lander, reasons
from tests.support.delivery import Notices
from tests.support.sessions import open_session
from tests.verify.test_contracts import RENAMED, REPOS

pytestmark = pytest.mark.slow


class Renaming(Lander):
    """`orders` renames the route that `web` calls, and its pull request is green."""

    def __init__(self, machine, forge, *names):
        machine.configure(repos={"*": {"setup": "true", "test": "true"}})
        urls = {name: forge.add(name, REPOS[name]) for name in ("orders", "web")}
        index(machine.home, list(urls.values()))
        self.world, self.notices = forge, Notices()
        self.local = open_session(machine, *(urls[name] for name in names))
        self.commit("orders", RENAMED)
        self.pr()
        self.report(orders="passed")


def test_a_caller_in_the_session_holds_its_provider_back(machine, forge):
    change = Renaming(machine, forge, "orders", "web")
    assert reasons(change.plan())["orders"].endswith("web is not verified")
    verify(change.local)
    assert reasons(change.land())["orders"].startswith("it breaks ")
    assert not change.merges("orders")


@pytest.mark.parametrize("is_public", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_caller_outside_stops_the_landing_and_only_a_private_pull_request_names_it(machine, forge, is_public):
    forge.public |= {"orders"} if is_public else set()
    change = Renaming(machine, forge, "orders")
    assert reasons(change.plan()) == {"orders": "not verified"}
    verify(change.local)
    assert reasons(change.land()) == {"orders": "its verdict is upstream_break"}

    change.pr()
    body = forge.repo("orders").pulls[0].body
    assert ("api.js:1" in body, "1 line in other repos" in body) == (not is_public, is_public)
    assert change.land(accept=["orders"]).state == "landed"
