"""A forge's refusal, as its cause and the next step."""

import httpx

from polyharness.base.text import listed, shorten
from polyharness.forges.interface import ForgeError
from polyharness.forges.model import MergeRules, PullRequest
from polyharness.forges.tokens import Token

TRY_LATER = "Run the command again when it is back."


def explain(response: httpx.Response, host: str, token: Token | None, sign_in: str) -> ForgeError:
    status, said = response.status_code, _what_it_said(response)
    asked = f"{response.request.method} {response.request.url.path}"
    if token:
        said = said.replace(token.value, "[redacted]")
    if status >= 500:
        return ForgeError(f"{host} is failing: {status} {said}", hint=TRY_LATER, status=status, passing=True)
    if status in (401, 403, 404) and token is None:
        message, hint = f"{host} responded with {status} to {asked}, and there is no token for it.", sign_in
    elif status == 401 and token:
        message, hint = f"{host} rejected the token from {token.source}: it has expired or is wrong.", sign_in
    elif status == 403 and token:
        message, hint = f"{host} does not let the token from {token.source} {asked}: {said}", _missing_right(response)
    elif status == 404:
        message, hint = (
            f"{host} found nothing at {response.request.url.path}.",
            "Check the name, and the token's access.",
        )
    else:
        message, hint = f"{host} refuses {asked}: {said}", "Fix that and run the command again."
    return ForgeError(message, hint=hint, status=status)


def rules_refusal(forge: str, pull: PullRequest, rules: MergeRules) -> ForgeError:
    """For a forge that says no to a merge, and gives no reason."""
    wanted = [*filter(None, [rules.lacks_approval]), *rules.lacks, *rules.blocked_by] or rules.unchecked
    why = f": it asks for {listed(wanted)}" if wanted else ""
    return ForgeError(f"{forge} does not let it merge yet{why}.", hint=f"See why at {pull.url}.", status=405)


def _missing_right(response: httpx.Response) -> str:
    headers = response.headers
    if sign_on := headers.get("x-github-sso", "").partition("url=")[2]:
        return f"Renew its single sign-on at {sign_on}, and run the command again."
    needed = headers.get("x-accepted-github-permissions") or headers.get("x-accepted-oauth-scopes")
    scope = f"the scope {needed}" if needed else "the scope or role that this needs"
    return f"Use a token with {scope}, and run the command again."


def _what_it_said(response: httpx.Response) -> str:
    try:
        reply = response.json()
    except ValueError:
        return response.reason_phrase if "<" in response.text else shorten(response.text, 200) or response.reason_phrase
    keys = ("message", "errors", "error_description", "scope") if isinstance(reply, dict) else ()
    return shorten("; ".join(filter(None, (_words(reply.get(key)) for key in keys))), 400) or response.reason_phrase


def _words(value: object) -> str:
    match value:
        case {"message": message}:
            return _words(message)
        case dict():
            return ", ".join(f"{key} {_words(item)}" for key, item in value.items())
        case list():
            return ", ".join(map(_words, value))
    return str(value or "")
