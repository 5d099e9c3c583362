import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from polyharness.review.comments import comments_in, on_lines
from polyharness.review.lines import DiffLine
from polyharness_tui.lanes import lay_out
from polyharness_tui.names import told_apart, without_owners
from polyharness_tui.screens.session import SessionScreen
from polyharness_tui.widgets.colouring import coloured
from tests.support.sessions import open_session
from tests.tui.conftest import record_turn
from tests.tui.driver import running

PARTS = ["core", "auth", "billing", "checkout", "ledger", "refunds", "search", "notifications", "reports"]
TEN = [*(f"payments-platform-{part}-service" for part in PARTS), "payments-platform-checkout-service-e2e"]
WORDS = st.sampled_from(["payments-", "platform_", "a", "aa", "acme/", "service", "-", "支付", "e2e."])


def test_what_names_share_goes_first_also_where_one_shares_nothing():
    shown = told_apart([*TEN, "ui"], 22)
    assert [shown[name] for name in (TEN[3], TEN[-1], "ui")] == ["…checkout-service", "…checkout-service-e2e", "ui"]
    assert list(told_apart(TEN, 14, bare=True).values())[:-1] == PARTS
    assert list(without_owners(["acme/ui", "a/api", "b/api"]).values()) == ["ui", "a/api", "b/api"]


@given(st.sets(st.lists(WORDS, min_size=1, max_size=9).map("".join), max_size=14), st.integers(6, 30), st.booleans())
def test_no_two_names_look_the_same_and_each_fits(names, width, bare):
    shown = told_apart(sorted(names), width, bare=bare).values()
    assert len(set(shown)) == len(names)
    assert all(0 < cell_len(text) <= width for text in shown)


def picture(upstreams, width=20):
    return [f"{one.before}○ {one.name}{' ↻' * one.is_in_cycle}" for one in lay_out(upstreams, width)]


def test_the_picture_has_a_line_for_each_tie_that_no_longer_path_gives():
    diamond = {"top": ["one", "two", "ui"], "one": ["ui"], "two": ["ui"], "ui": ["outside"], "docs": []}
    assert picture(diamond) == ["○ ui", "├─○ one", "└─│─○ two", "  └─┴─○ top", "○ docs"]
    assert picture(diamond, 3) == ["○ ui", "├○ one", "└│○ two", " └┴○ top", "○ docs"]
    assert picture({"a": ["b"], "b": ["a"]}) == ["○ a ↻", "└─○ b"]


def test_a_diff_has_syntax_colours_and_marks_only_the_words_that_changed():
    diff = [DiffLine("-", 1, "def go(primary):"), DiffLine("+", 1, "import os"), DiffLine("+", 2, "def go(variant):")]
    texts = coloured(diff, "a.py", dark=True)

    def having(style):
        return [[text.plain[span.start : span.end] for span in text.spans if style in span.style] for text in texts]

    assert having("magenta") == [["def"], ["import"], ["def"]]
    assert having("on #") == [["primary"], [], ["variant"]]


def test_a_comment_follows_its_line_and_says_when_that_has_changed(local):
    record_turn(local, "ui", "A review comment on a.py, line 2:\n> x = 1\n\nWhy?", answer="It was so.")
    record_turn(local, "ui", "A review comment on a.py\n\nSplit this")
    comments = comments_in(local.state())
    moved = on_lines(comments, [DiffLine("+", 2, "y = 0"), DiffLine("+", 3, "x = 1")])
    assert {at: (one.text, one.reply) for at, (one,) in moved.items()} == {
        1: ("Why?", "It was so."),
        -1: ("Split this", ""),
    }
    assert on_lines(comments, [DiffLine("+", 2, "x = 2")])[0][0].is_outdated


@pytest.mark.slow
async def test_long_names_stand_in_a_graph_with_nothing_indexed_and_the_pane_widens_and_hides(machine, org):
    local = open_session(
        machine, org.add(TEN[0]), *(org.add(name, needs=[TEN[0]]) for name in (TEN[1], TEN[3], TEN[-1]))
    )
    async with running(local.home, lambda: SessionScreen(local)) as person:
        await person.sees("○ core", "├─○ auth", "├─○ checkout-service ", "-e2e")
        await person.press("f2")
        await person.sees("└─○ checkout-service-e2e")
        await person.press("f2")
        await person.until(lambda: "auth" not in person.text)
        await person.press("ctrl+g")
        await person.sees("4 repos", "core-service is used by", "▌ auth-service")
