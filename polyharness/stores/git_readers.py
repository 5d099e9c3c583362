"""Who can read a git store. One that answers without credentials is public, whatever anything else says."""

import re
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

from polyharness.base import progress
from polyharness.base.activity import timed
from polyharness.base.errors import PolyError
from polyharness.config import Config
from polyharness.forges import forge_for
from polyharness.forges.site import find_site
from polyharness.git import Git
from polyharness.repos.address import Address
from polyharness.stores.interface import UnreachableStoreError

_ADVERTISEMENT = "application/x-git-upload-pack-advertisement"
_LIST_OF_REFS = re.compile(rb"[0-9a-f]{40,64}\trefs/")
_MOST_REDIRECTS = 5
_ANSWER_SECONDS, _TWIN_CONNECT_SECONDS = 30, 3


def git_visibility(config: Config, url: str) -> str | None:
    """`public`, `internal` or `private`. None if it is closed to strangers, and no forge says more."""
    # `url.<base>.insteadOf` can send git somewhere else, and that is where the work would go.
    actual = Address.parse(Git().run("ls-remote", "--get-url", "--", url))
    if _is_open(config, actual):
        return "public"
    if (address := Address.parse(url)).host is None:
        return None
    try:
        forge = forge_for(config, address.host)
        return forge.remote(address.path).describe().visibility if forge else None
    except PolyError as error:
        progress.notice(f"Cannot ask the forge who can read the store. {error.message}")
        return None


def _is_open(config: Config, address: Address) -> bool:
    if address.host is None:
        return False
    if address.url.startswith("git://"):
        return True  # That protocol has no way to sign in.
    if not address.url.startswith(("http://", "https://")):
        with suppress(httpx.HTTPError, httpx.InvalidURL):  # A host that is reached by ssh need have no web server.
            return _answers_anyone(_web_twin(config, address), _TWIN_CONNECT_SECONDS)
        return False
    try:
        return _answers_anyone(address.url, _ANSWER_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = f"status {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else error
        raise UnreachableStoreError(
            f"Cannot reach the store {address.url} to check that it is private: {cause}.",
            hint=f"Check that `git ls-remote {address.url}` works, and try again.",
        ) from error


def _web_twin(config: Config, address: Address) -> str:
    assert address.host
    site = find_site(config, address.host) or find_site(config, host := _behind_alias(address.host))
    return f"{site.url if site else f'https://{host}'}/{address.path}.git"


def _behind_alias(host: str) -> str:
    """The host that a name from ssh's config stands for. It connects to nothing."""
    with suppress(OSError, subprocess.SubprocessError):
        settings = subprocess.run(["ssh", "-G", "--", host], input="", capture_output=True, text=True, timeout=10)
        if found := re.search(r"^hostname (\S+)$", settings.stdout, re.MULTILINE):
            return found[1]
    return host


def _answers_anyone(url: str, connect_seconds: float) -> bool:
    """git's own first request, made without git, which would add the person's .netrc, cookies and headers."""
    proxy = Git().attempt("config", "--get-urlmatch", "http.proxy", url)
    with (
        timed("GET", f"{url}/info/refs"),
        httpx.Client(
            # Nothing secret is sent or trusted, and a private authority that only git knows of must not hide a leak.
            verify=False,
            proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
            trust_env=proxy is None,
            timeout=httpx.Timeout(_ANSWER_SECONDS, connect=connect_seconds),
            headers={"User-Agent": "git/2 (poly)", "Git-Protocol": "version=2"},
        ) as client,
    ):
        request = client.build_request("GET", f"{url}/info/refs?service=git-upload-pack")
        for _ in range(_MOST_REDIRECTS):
            response = client.send(request, stream=True)
            if response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS:
                response.raise_for_status()
            # A renamed repo redirects within its host. Another host is a page to sign in at, and is not followed.
            if response.next_request is None or response.next_request.url.host != urlsplit(url).hostname:
                return response.is_success and _lists_refs(response)
            request = response.next_request
    return False


def _lists_refs(response: httpx.Response) -> bool:
    """A page to sign in at can have status 200 too."""
    is_smart = response.headers.get("Content-Type", "").startswith(_ADVERTISEMENT)
    return is_smart or _LIST_OF_REFS.match(next(response.iter_bytes(100), b"")) is not None
