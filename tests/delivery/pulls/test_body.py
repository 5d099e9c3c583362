import re
from dataclasses import replace
from html import unescape
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from polyharness.base.errors import PolyError
from polyharness.delivery.order import LandingOrder
from polyharness.delivery.pull_links import PullLink, depends_on
from polyharness.delivery.pulls.body import Blocks, new_body, updated_body
from polyharness.delivery.pulls.markdown import as_written
from polyharness.delivery.pulls.wording import Sibling, Wording
from polyharness.session.events import Author
from polyharness.session.events.rollout import Bump, RolloutStarted
from polyharness.session.state import Session
from tests.support.gitea import ADMIN, PASSWORD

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


def test_a_rollouts_pull_request_names_the_older_versions_that_stay():
    words = replace(wording("Update ui to 1.2.8"), still_locked=["0.0.8"])
    with patch.object(
        Session, "latest", return_value=RolloutStarted(bump=Bump(ecosystem="npm", package="ui", version="1.2.8"))
    ):
        assert words.title([]) == "Update ui to 1.2.8"
        assert "Its lockfiles still hold ui 0.0.8." in words.blocks([]).about


WORDS = [
    "Rename <Button> to Link in __init__.py, _private_ and a*b*c",
    "Pass *args and **kwargs to List<Map<K, V>> (see <details>)",
    "Escape &amp; as \\* in C:\\dir\\_x, from ~5 to ~10, for $5 or $10",
    "Call items[0](x), ![alt](x.png), [[Wiki]] and :smile: with one ` tick",
    "[ref]: nowhere",
    ">= 2.0 is <!-- needed",
    "```sh is a fence, ``` too",
    "See https://git.example/src/__init__.py.",
]


def shown(html):
    return " ".join(unescape(re.sub(r"<!--.*?-->|<[^>]*>", "", html, flags=re.DOTALL)).split())


def check_words_are_shown(render):
    for words in WORDS:
        body = new_body(wording(words).blocks([words]), "")
        assert shown(render(body)).count(words) == 2, body
    for intent, template in (
        ("Run:\n```sh\nmake <all>", ""),
        ("1. Do\n   ```\n  x", ""),
        ("A", "```\nB"),
        ("A", "<!-- B"),
    ):
        page = render(new_body(wording(intent).blocks(["Subject"]), template))
        assert re.search(
            r'<h3.*In this repo.*<h3.*Landing order.*<a href="https://git.example/acme/ui/pull/1"', page, re.DOTALL
        )
    meant = render(new_body(wording("Use `a<b>`, **now**:\n\n- one\n\n```py\n/x = <y>\n```").blocks([]), ""))
    assert [
        tag for tag in ("<code>a&lt;b&gt;</code>", "<strong>now</strong>", "<li>", "<pre") if tag not in meant
    ] == []
    assert "/x = <y>" in shown(meant)


def test_words_are_shown_as_they_were_written():
    check_words_are_shown(MarkdownIt("commonmark").enable(["strikethrough", "table"]).render)


@pytest.mark.slow
@pytest.mark.contract
def test_gitea_shows_words_as_they_were_written(gitea_server):
    def render(text):
        request = {"Text": text, "Mode": "comment"}
        return gitea_server.client.post("/markdown", json=request, auth=(ADMIN, PASSWORD)).text

    check_words_are_shown(render)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"*_<>`~[]()\\&!$:#- \n", "word", "<b>", "```", "<!--", "    ", "1. "]), max_size=12))
def test_no_text_loses_a_word_or_swallows_what_follows(pieces):
    text = "".join(pieces)
    page = MarkdownIt("commonmark").render(f"{as_written(text)}\n\n# End")
    assert page.endswith("<h1>End</h1>\n")
    assert shown(page).count("<b>") == text.count("<b>")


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
