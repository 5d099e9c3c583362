import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyharness.delivery.order import LandingOrder
from polyharness.delivery.pulls.body import Blocks, new_body, updated_body
from polyharness.delivery.pulls.links import PullLink, depends_on
from polyharness.delivery.pulls.wording import Sibling, Wording
from polyharness.errors import PolyError
from polyharness.session.events import Author
from polyharness.session.state import Session

BLOCKS = Blocks("About", "Siblings", "Depends-On: https://git.example/acme/ui/pull/1")
AWKWARD = ["<!-- /poly:about -->", "\n/merge", "\n  /close", "\nDepends-On: https://git.example/a/b/pull/1", "\r", "\n"]


def wording(intent, reader="private", upstream="private", order=None):
    session = Session("0123abcd", "work", "poly/work", Author(person="dev"), intent)
    app = Sibling("acme/app", "git.example", reader, True)
    ui = Sibling("acme/ui", "git.example", upstream, True, "https://git.example/acme/ui/pull/1")
    order = order or LandingOrder([["acme/ui"], ["acme/app"]], {"acme/app": ["acme/ui"]})
    return Wording(session, order, app, [app, ui])


@given(st.lists(st.sampled_from(AWKWARD) | st.text()).map("".join))
def test_a_description_stays_text(intent):
    blocks = wording(intent).blocks(["/merge"])
    body = new_body(blocks, "")
    assert depends_on(body) == ["https://git.example/acme/ui/pull/1"]
    assert not re.search(r"^ */(merge|close)", body, re.MULTILINE)
    assert updated_body(body, blocks) == (body, [])
    assert updated_body(body, BLOCKS) == (new_body(BLOCKS, ""), [])


def test_a_huge_description_fits_every_forge():
    assert len(new_body(wording("word " * 50_000).blocks(["subject " * 500] * 500), "x" * 20_000)) < 65_536


def test_a_description_that_someone_deleted_stays_deleted_and_the_links_come_back():
    body = new_body(replace(BLOCKS, siblings=""), "Template")
    assert "Siblings" not in body
    updated, kept = updated_body(body[body.index("Template") :], BLOCKS)
    assert ("About" in updated, "Siblings" in updated, kept) == (False, True, [])


def test_a_block_that_lost_its_end_is_left_alone():
    body = new_body(BLOCKS, "").replace("<!-- /poly:siblings -->", "Mine")
    assert updated_body(body, replace(BLOCKS, siblings="New"))[0] == body


@pytest.mark.parametrize(
    ("reader", "upstream", "named"),
    [
        ("private", "private", True),
        ("internal", "internal", True),
        ("internal", "private", False),
        ("public", "internal", False),
        ("public", "public", True),
    ],
)
def test_a_repo_is_named_only_to_those_who_can_see_it(reader, upstream, named):
    words = wording("Use the new UI", reader, upstream)
    text = words.title(["Follow ui"]) + new_body(words.blocks(["Follow acme/ui"]), "")
    assert bool(re.search(r"\bui\b", text, re.IGNORECASE)) == named


def test_the_repos_of_a_cycle_do_not_depend_on_each_other():
    cycle = LandingOrder([["acme/app", "acme/ui"]], {"acme/app": ["acme/ui"], "acme/ui": ["acme/app"]})
    assert wording("Both", order=cycle).blocks([]).depends_on == ""


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("https://git.example/acme/ui/pull/12/files#diff", ("acme/ui", 12, "refs/pull/12/head")),
        ("http://git.example:3000/acme/pulls/pulls/3", ("acme/pulls", 3, "refs/pull/3/head")),
        ("https://git.example/a/b/c/-/merge_requests/7?tab=1", ("a/b/c", 7, "refs/merge-requests/7/head")),
    ],
)
def test_a_link_is_read_as_people_copy_it(text, parts):
    link = PullLink.parse(text)
    assert (link.repo.path, link.number, link.head_ref) == parts


@pytest.mark.parametrize("text", ["12", "file:///a/b/pull/1", "https://git.example/a/../b/pull/1", "https://a/pull/1"])
def test_anything_else_is_not_a_link(text):
    with pytest.raises(PolyError):
        PullLink.parse(text)
