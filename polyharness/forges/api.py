"""A forge's HTTP API: paging, ETags, rate limits, timeouts and retries."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Annotated, Any, TypeVar, cast

import httpx
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from polyharness._version import __version__
from polyharness.base import progress
from polyharness.base.activity import timed
from polyharness.forges.interface import ForgeError
from polyharness.forges.pacing import Clock, Limits, Pacer, rate_limit_wait
from polyharness.forges.refusals import TRY_LATER, explain
from polyharness.forges.site import ForgeSite
from polyharness.forges.tokens import Token

Shape = TypeVar("Shape")
Query = Mapping[str, str | int]
Sha = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})?$")]
"""Empty where the branch is gone."""
WebUrl = Annotated[str, Field(pattern=r"^https?://[^\s<>]+$")]

_ATTEMPTS = 4
_LONGEST_WAIT = 300
_TIMEOUT = httpx.Timeout(30, connect=10)
_LOG_BYTES = 2_000_000
_REMEMBERED_REPLIES = 2_000
_ONLY_READS = "poly_only_reads"
_adapter = cache(TypeAdapter[Any])


class Reply(BaseModel):
    """The part of a forge's answer that poly reads."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class ForgeApi:
    def __init__(
        self,
        site: ForgeSite,
        base_url: str,
        limits: Limits,
        headers: Mapping[str, str],
        *,
        token: Token | None,
        sign_in: str,
        clock: Clock,
    ) -> None:
        self.site = site
        self.token = token
        self.clock = clock
        self.pacer = Pacer(limits, clock)
        self._sign_in = sign_in
        self._remembered: dict[httpx.URL, httpx.Response] = {}
        if token and not (token.value.isascii() and token.value.isprintable()):
            raise ForgeError(
                f"The token from {token.source} contains characters that are not valid in a token.", hint=sign_in
            )
        # httpx drops this header, and no other, when a redirect leaves the host.
        authorization = {"Authorization": f"Bearer {token.value}"} if token else {}
        try:
            self._client = httpx.Client(
                base_url=base_url,
                headers={"User-Agent": f"polyharness/{__version__}", **headers, **authorization},
                timeout=_TIMEOUT,
                follow_redirects=True,
                limits=httpx.Limits(max_keepalive_connections=limits.at_once),
            )
        except (httpx.InvalidURL, ImportError, ValueError, OSError) as error:
            hint = "Check its address, and the variables for a proxy and for SSL_CERT_FILE."
            raise ForgeError(f"Cannot connect to {site.url}: {error}", hint=hint) from error

    def require_token(self) -> None:
        if self.token is None:
            raise ForgeError(f"There is no token for {self.site.host}.", hint=self._sign_in)

    def warn_if_anonymous(self) -> None:
        if self.token is None:
            progress.notice(f"With no token, {self.site.host} shows only public repos. {self._sign_in}")

    def get(self, shape: type[Shape], path: str, query: Query | None = None) -> Shape:
        return self._parse(shape, self._get(path, httpx.QueryParams(query)))

    def pages(self, shape: type[Shape], path: str, query: Query, *, under: str | None = None) -> Iterator[Shape]:
        """The items of every page. `under` is the key that holds them, if a page is not a bare list."""
        params, seen = httpx.QueryParams(query), 0
        for page in count(2):
            response = self._get(path, params)
            items = self._parse(list[shape], response, under)  # type: ignore[valid-type]
            yield from items
            seen += len(items)
            total = response.headers.get("x-total-count", "")
            if items and (link := response.links.get("next")):
                # Only the query is taken: behind a proxy, the link can name a host that must not get the token.
                params = params.merge(httpx.URL(link["url"]).params)
            elif items and total.isdecimal() and seen < int(total):
                params = params.set("page", page)
            else:
                return

    def send(self, method: str, path: str, body: Mapping[str, object] | None = None) -> httpx.Response:
        self.require_token()
        return self._exchange(self._client.build_request(method, path, json=body))

    def create(self, shape: type[Shape], path: str, body: Mapping[str, object], *, method: str = "POST") -> Shape:
        return self._parse(shape, self.send(method, path, body))

    def ask(self, shape: type[Shape], path: str, body: Mapping[str, object]) -> Shape:
        """A POST that changes nothing, such as a GraphQL query. It is paced and repeated as a GET is."""
        self.require_token()
        request = self._client.build_request("POST", path, json=body, extensions={_ONLY_READS: True})
        return self._parse(shape, self._exchange(request))

    def end_of_log(self, path: str) -> str | None:
        """None for a log that has expired, or that never was."""
        with tolerating(404, 410):
            return self._exchange(self._client.build_request("GET", path), keep=_LOG_BYTES).text
        return None

    def _get(self, path: str, params: httpx.QueryParams) -> httpx.Response:
        request = self._client.build_request("GET", path, params=params or None)
        if known := self._remembered.get(request.url):
            request.headers["If-None-Match"] = known.headers["etag"]
        response = self._exchange(request)
        if known and response.status_code == httpx.codes.NOT_MODIFIED:
            return known
        if "etag" in response.headers:
            if len(self._remembered) >= _REMEMBERED_REPLIES:
                self._remembered.clear()
            self._remembered[request.url] = response
        return response

    def _exchange(self, request: httpx.Request, keep: int | None = None) -> httpx.Response:
        """A request that changes something is repeated only when the forge surely did not act on it."""
        reads = _only_reads(request)
        for attempt in count():
            last = attempt == _ATTEMPTS - 1
            try:
                response = self._once(request, keep)
            except httpx.RequestError as error:
                unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                if last or not (reads or unsent) or (attempt and isinstance(error, httpx.TimeoutException)):
                    cause = str(error) or "the request timed out"
                    raise ForgeError(f"Cannot reach {self.site.url}: {cause}", hint=TRY_LATER, passing=True) from error
            else:
                if not response.is_error:
                    break
                if self._held_back(response, attempt, last=last):
                    continue
                if last or not (reads and response.is_server_error):
                    raise explain(response, self.site.host, self.token, self._sign_in)
            self.clock.sleep(0.25 * 2**attempt)
        if response.request.method != request.method:
            hint = "Put its new address in config.toml, or in the repo's remote."
            raise ForgeError(f"{request.url} has moved to {response.url}.", hint=hint)
        return response

    def _once(self, request: httpx.Request, keep: int | None) -> httpx.Response:
        with self.pacer.turn(writes=not _only_reads(request)), timed(request.method, str(request.url)) as action:
            response = self._client.send(request, stream=keep is not None)
            action.outcome = f"HTTP {response.status_code}"
            if keep is not None:
                response = _last_bytes(response, keep)
        if response.status_code != httpx.codes.NOT_MODIFIED:
            self.pacer.charge(response.headers)
        return response

    def _held_back(self, response: httpx.Response, attempt: int, *, last: bool) -> bool:
        now, status = self.clock.now(), response.status_code
        wait = rate_limit_wait(status, response.headers, response.text, now=now, attempt=attempt)
        if wait is None:
            return False
        if last or wait > _LONGEST_WAIT:
            self.pacer.note_used_up(wait)
            later = f"Run the command again in {wait / 60 + 0.5:.0f} min."
            hint = later if self.token else f"{later} A token raises the limit. {self._sign_in}"
            raise ForgeError(f"The rate limit of {self.site.host} is used up.", hint=hint, status=429, passing=True)
        progress.step(f"Waiting {wait:.0f} s for the rate limit of {self.site.host}")
        self.pacer.hold(wait)
        return True

    def _parse(self, shape: type[Shape], response: httpx.Response, under: str | None = None) -> Shape:
        try:
            document = response.json()
            parsed: Shape = _adapter(cast(Hashable, shape)).validate_python(
                (document[under] or []) if under else document
            )
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise ForgeError(
                f"{self.site.host} does not respond to {response.url.path} as {self.site.kind} would.",
                hint=f'Check kind and url under [forges."{self.site.host}"] in config.toml, and any proxy in between.',
            ) from error
        return parsed


@contextmanager
def tolerating(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        if error.status not in statuses:
            raise


def _only_reads(request: httpx.Request) -> bool:
    return request.method == "GET" or _ONLY_READS in request.extensions


def _last_bytes(response: httpx.Response, keep: int) -> httpx.Response:
    tail = bytearray()
    try:
        for chunk in response.iter_bytes():
            tail += chunk
            del tail[:-keep]
    finally:
        response.close()
    headers = {name: value for name, value in response.headers.items() if not name.startswith("content-")}
    return httpx.Response(response.status_code, headers=headers, content=bytes(tail), request=response.request)
