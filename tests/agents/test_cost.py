import pytest

from polyharness.agents.cost import Spending, budget_reached, parse_budget, session_cost
from polyharness.base.errors import UsageError
from polyharness.session.events import Author
from polyharness.session.events.review import OpinionGiven
from polyharness.session.events.turns import Usage
from tests.support.sessions import open_session


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("5", "$5.00"),
        (" $2.5 ", "$2.50"),
        ("0.001", "$0.0010"),
        ("800k-tokens", "800,000 tokens"),
        ("1.5M tokens", "1,500,000 tokens"),
        ("None", None),
    ],
)
def test_budgets(text, limit):
    assert parse_budget(text).limit == limit


@pytest.mark.parametrize("text", ["", "0", "-1", "nan", "inf", "1e400", "5k", "0tokens", "2,50"])
def test_what_is_no_budget(text):
    with pytest.raises(UsageError):
        parse_budget(text)


def test_a_sum_says_no_more_than_is_known():
    tokens, both = Usage(input_tokens=900, output_tokens=100), Usage(input_tokens=10, output_tokens=0, usd=0.5)

    assert Spending.of([None]).describe() == "unknown"
    assert Spending.of([tokens]).describe() == "1,000 tokens, cost unknown"
    assert Spending.of([tokens, both]).describe() == "at least $0.50, 1,010 tokens"
    assert budget_reached(parse_budget("1k-tokens"), Spending.of([tokens]))
    assert not budget_reached(parse_budget("0.01"), Spending.of([tokens]))


def test_a_second_opinion_is_paid_for_too(machine, org):
    local = open_session(machine, org.add("ui"))
    local.record(OpinionGiven(text="Fine", usage=Usage(usd=0.25)), author=Author(person="dev", agent="codex"))
    cost = session_cost(local.state())
    assert (cost.total.usd, [one.agent for one in cost.agents]) == (0.25, ["codex"])
