from contextlib import contextmanager

import pytest

from polyharness.forges import ForgeError
from polyharness.forges.api import ForgeApi
from polyharness.forges.pacing import Limits
from polyharness.forges.site import ForgeSite
from polyharness.forges.tokens import Token
from tests.support.forges import SimulatedClock
from tests.support.forges.server import HANG_UP, Answer, Server

TOKEN = Token("the-token", "$TOKEN")
NOW = int(SimulatedClock().now())


def api_of(server, token=TOKEN):
    site, limits = ForgeSite(server.host, "github", server.url), Limits(at_once=2, write_gap=1)
    return ForgeApi(site, server.url, limits, {}, token=token, sign_in="Sign in.", clock=SimulatedClock())


@contextmanager
def answering(*answers, token=TOKEN):
    """The last answer is given again and again."""
    script = list(answers)
    with Server(lambda request: script.pop(0) if script[1:] else script[0]) as server:
        yield api_of(server, token), server.requests


def test_an_unchanged_reply_is_not_sent_again():
    with answering(Answer(200, [1], {"ETag": '"a"'}), Answer(304)) as (api, requests):
        assert api.get(list[int], "/x") == api.get(list[int], "/x") == [1]
    assert [request.headers.get("if-none-match") for request in requests] == [None, '"a"']


def test_a_total_count_is_followed_where_there_is_no_link():
    total = {"X-Total-Count": 3}
    with answering(Answer(200, [1, 2], total), Answer(200, [3], total)) as (api, requests):
        assert list(api.pages(int, "/x", {"limit": 2})) == [1, 2, 3]
    assert requests[1].query == {"limit": "2", "page": "2"}


def test_the_token_follows_neither_a_redirect_nor_a_link_to_another_host():
    with Server(lambda request: Answer(200, "the log")) as other:
        redirect = Answer(302, None, {"Location": f"{other.url}/log"})
        linked = Answer(200, [1], {"Link": f'<{other.url}/x?page=2>; rel="next"'})
        with answering(redirect, linked, Answer(200, [2])) as (api, requests):
            assert api.end_of_log("/log") == "the log"
            assert list(api.pages(int, "/x", {})) == [1, 2]
    assert [request.headers["authorization"] for request in requests] == ["Bearer the-token"] * 3
    assert [(request.path, request.headers.get("authorization")) for request in other.requests] == [("/log", None)]


def test_only_the_end_of_a_huge_log_is_kept():
    with answering(Answer(200, "x" * 5_000_000 + "the end"), Answer(410)) as (api, _):
        log = api.end_of_log("/log")
        assert (len(log), log[-7:]) == (2_000_000, "the end")
        assert api.end_of_log("/expired") is None


@pytest.mark.parametrize(
    ("refusal", "wait"),
    [
        (Answer(429, "Retry later", {"Retry-After": 7}), 7),
        (Answer(429, "", {"Retry-After": "Fri, 15 Jan 2027 08:00:09 GMT"}), 9),
        (Answer(403, {}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": NOW + 30}), 31),
        (Answer(429, "", {"RateLimit-Remaining": 0, "RateLimit-Reset": NOW + 4}), 5),
        (Answer(403, {"message": "You have exceeded a secondary rate limit"}), 60),
    ],
)
def test_a_rate_limit_is_waited_out(refusal, wait):
    with answering(refusal, Answer(201, [1])) as (api, _):
        assert api.create(list[int], "/x", {}) == [1]
    assert api.clock.elapsed == wait


def test_a_long_rate_limit_is_reported_instead():
    spent = Answer(403, {}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": NOW + 1200})
    with answering(spent) as (api, requests), pytest.raises(ForgeError, match="rate limit") as caught:
        api.get(list, "/x")
    assert (caught.value.hint, len(requests)) == ("Run the command again in 21 min.", 1)


def test_writes_are_a_second_apart():
    with answering(Answer(201)) as (api, _):
        for _ in range(3):
            api.send("POST", "/x")
    assert api.clock.sleeps == [1, 1]


@pytest.mark.parametrize("failure", [Answer(502, "<html>"), HANG_UP])
def test_a_read_is_tried_again_but_a_write_that_may_have_happened_is_not(failure):
    with answering(failure, failure, Answer(200, [1])) as (api, _):
        assert api.get(list[int], "/x") == [1]
    with answering(failure, Answer(201)) as (api, requests), pytest.raises(ForgeError) as caught:
        api.send("POST", "/x")
    assert (caught.value.passing, len(requests)) == (True, 1)


def test_a_forge_that_stays_down_is_given_up_on():
    with answering(Answer(503)) as (api, requests), pytest.raises(ForgeError, match="is failing: 503"):
        api.get(list, "/x")
    assert len(requests) == 4


@pytest.mark.parametrize(("name", "value"), [("ALL_PROXY", "gopher://127.0.0.1:1"), ("SSL_CERT_FILE", "/no/such/file")])
def test_a_wrong_network_setting_is_explained(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ForgeError, match="Cannot connect"), answering(Answer(200)):
        pass


def test_a_redirect_that_would_drop_a_write_is_an_error():
    moved = Answer(301, None, {"Location": "/y"})
    with answering(moved, Answer(200, [])) as (api, _), pytest.raises(ForgeError, match="has moved"):
        api.send("POST", "/x")


@pytest.mark.parametrize(
    ("answer", "token", "told"),
    [
        (Answer(404), None, "there is no token for it. Sign in."),
        (Answer(401), TOKEN, "the token from $TOKEN: it has expired"),
        (Answer(403, {}, {"X-Accepted-OAuth-Scopes": "repo"}), TOKEN, "a token with the scope repo"),
        (Answer(403, {}, {"X-GitHub-SSO": "required; url=https://git.example/sso"}), TOKEN, "https://git.example/sso"),
        (Answer(403, {"error": "insufficient_scope", "scope": "api"}), TOKEN, "GET /x: api"),
        (Answer(400, {"message": {"title": ["is the-token"]}}), TOKEN, "title is [redacted]"),
        (Answer(200, "<html>Sign in</html>"), TOKEN, "does not respond to /x as github would"),
        (Answer(200, {"not": "a list"}), TOKEN, "does not respond to /x as github would"),
    ],
)
def test_a_refusal_names_its_cause_and_the_next_step(answer, token, told):
    with answering(answer, token=token) as (api, _), pytest.raises(ForgeError) as caught:
        api.get(list[int], "/x")
    assert told in f"{caught.value.message} {caught.value.hint}"
