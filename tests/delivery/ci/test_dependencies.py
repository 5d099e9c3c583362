import json
import os

import pytest

from polyharness.base.errors import PolyError
from polyharness.config import load_config
from polyharness.delivery.ci.depends_on import check_out, pull_of_this_job, unmerged_dependencies
from polyharness.delivery.pull_links import PullLink
from polyharness.forges import Forges
from tests.support.delivery import Change, by_name
from tests.support.org import git


@pytest.fixture
def chain(machine, forge):
    change = Change(machine, forge, ui=[], cart=["ui"], app=["cart"])
    change.edit("ui", "cart", "app")
    change.link = PullLink.parse(by_name(change.pr())["app"].pr.url)
    return change


def test_dependencies_are_followed_until_one_is_merged(chain, forge, home, tmp_path):
    def found():
        return {one.link.repo.name: one for one in unmerged_dependencies(Forges(load_config(home)), chain.link)}

    forge.pull("ui").body += f"\r\ndepends-on: {forge.server.url}/acme/app/pull/1 \r\n"
    assert list(found()) == ["acme/cart", "acme/ui"]
    assert git(check_out(load_config(home), found()["acme/ui"], tmp_path), "rev-parse", "HEAD") == chain.head("ui")
    forge.merge("ui", 1)
    assert list(found()) == ["acme/cart"]

    forge.close("cart", 1)
    with pytest.raises(PolyError, match="closed and not merged"):
        found()
    forge.pull("app").body = "Depends-On: https://elsewhere.example/acme/ui/pull/1"
    with pytest.raises(PolyError, match="not a known forge"):
        found()


def test_a_job_knows_its_pull_request(tmp_path):
    assert pull_of_this_job() is None
    os.environ["GITHUB_EVENT_PATH"] = str(event := tmp_path / "event.json")
    event.write_text(json.dumps({"ref": "refs/heads/main"}))
    assert pull_of_this_job() is None
    event.write_text(json.dumps({"pull_request": {"html_url": "https://git.example/acme/ui/pull/3"}}))
    assert pull_of_this_job() == "https://git.example/acme/ui/pull/3"
    os.environ |= {"CI_MERGE_REQUEST_PROJECT_URL": "https://git.example/acme/ui", "CI_MERGE_REQUEST_IID": "4"}
    assert pull_of_this_job() == "https://git.example/acme/ui/-/merge_requests/4"
