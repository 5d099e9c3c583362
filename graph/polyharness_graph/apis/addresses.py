"""What needs no grammar: the addresses of other services in any source, and the names and ports of its own."""

import re
from collections.abc import Iterator

from polyharness_graph.apis.comments import CodeSearch
from polyharness_graph.apis.findings import Mention, Use
from polyharness_graph.apis.frameworks import GENERATED_TEMPLATES
from polyharness_graph.apis.holes import reference
from polyharness_graph.apis.names import is_telling, public_domain
from polyharness_graph.apis.syntax import SourceFile
from polyharness_graph.apis.urls import is_local

SCHEMES = r"https?|lb|grpcs?|wss?|https\+http|h2c|dns|discovery|static"
NO_CALL = re.compile(
    r"(?i)cors|origin|redirect|callback|return.?ur|issuer|authority|audience|jwk|oauth|openid|oidc|log.?out|allowed|trusted"
    r"|health|probe|prometheus|scrape|swagger|springdoc|api.?docs|eureka|config.?server|cloud.config|config.import"
    r"|boot.admin|otel|otlp|zipkin|jaeger|tracing|no_proxy|kestrel|xmlns|\$schema|wait|success.?ur|cancel.?ur"
)
"""An address beside one of these words is not one that the service sends its own requests to."""

_URL = CodeSearch(r"://+([\w.-]+(?::\d+)?)(?![\w.:-]*@)", sign="://")
_FROM_SETTINGS = re.compile(r"(?i)(?:env|conf|propert|\$\{).*\Z|(?:service|svc|api|server|grpc|http)_address\Z")
_ENDINGS = "URL|URI|HOST|ADDR|ADDRESS|ENDPOINT|Url|Uri|Host|Addr|Address|Endpoint|_url|_uri|_host|_addr|_endpoint"
_NAME_END = CodeSearch(rf"(?:{_ENDINGS})\b")
_DEFINITION = re.compile(rf"[\w \t]*?(\w+(?:{_ENDINGS}))(?:: ?\w+)?[ \t]*[:=]")
_HOST_AND_PORT = CodeSearch(r'"([a-z][\w.-]+:\d{2,5})"|\'([a-z][\w.-]+:\d{2,5})\'', sign=r":\d{2,5}[\"']")
_VARIABLE = CodeSearch(r"_(?:HOST|HOSTNAME|HOST_?(?:AND_?)?PORT|ADDR|ADDRESS|URL|URI|ENDPOINT)\b")
_PORT = CodeSearch(
    r"""(?i)(?:listen\w*|\.run|\.start|\bport\b[^\n=:]{0,20}(?:=|:|\|\||\?\?|,))[^\n\d]{0,40}?\b(\d{4,5})\b""",
    sign=r"(?:\.listen|ListenAndServe|\.[rR]un|Listen)\(",
)
_HELD_CLIENT = CodeSearch(
    r"(?:Client|Feign|FeignService|Proxy)(?= \w+;)", sign=r"(?:Client|Feign|FeignService|Proxy) \w+;"
)
_LIBRARY_CLIENT = re.compile(r"Client|Proxy|Web|Rest|I?Http|Discovery|Redis|Mongo|S3|Amazon|Ok|Dapr")
_GENERATED = [CodeSearch(pattern, sign=pattern.partition("(?!")[0]) for pattern in GENERATED_TEMPLATES]
_ASPIRE = CodeSearch(
    r'\.Add(?:Project<(?:\w+\.)*(\w+)>\(\s*"([\w-]+)"|\w+App\(\s*"([\w-]+)",\s*"([^"]+)")',
    sign="DistributedApplication",
)


def read(source: SourceFile) -> Iterator[Mention | Use]:
    yield from _addresses(source)
    yield from _uses(source)
    yield from _own_names(source)
    for match, line in _HELD_CLIENT.matches(source):
        if is_telling(name := _word_ending_at(source.text, match.end())) and not _LIBRARY_CLIENT.match(name):
            yield Mention("calls", "service", "", line, title=name)
    for match, line in (found for search in _GENERATED for found in search.matches(source)):
        yield Mention("calls", "http", f"ANY {match[1]}", line, client=("",))


def _addresses(source: SourceFile) -> Iterator[Mention]:
    for match, line in _URL.matches(source):
        is_inside = not public_domain(match[1]) and not is_local(match[1])
        if is_inside and re.search(rf"\b(?:{SCHEMES})$", source.text[max(match.start() - 12, 0) : match.start()]):
            yield from _address(f"//{match[1]}", source.text, match.start(), line)
    for match, line in _HOST_AND_PORT.matches(source):
        yield from _address(f"//{match[1] or match[2]}", source.text, match.start(), line)
    for match, line in _VARIABLE.matches(source):
        # `SHIPPING_ADDRESS` is nearly always where a parcel goes.
        is_postal = match[0] == "_ADDRESS" and not _FROM_SETTINGS.search(
            source.text, max(match.start() - 80, 0), match.end()
        )
        if (name := _word_ending_at(source.text, match.end())).isupper() and not is_postal:
            yield from _address(reference(name), source.text, match.start(), line)


def _own_names(source: SourceFile) -> Iterator[Mention]:
    yield from (Mention("names", "service", f":{match[1]}", line) for match, line in _PORT.matches(source))
    for match, line in _ASPIRE.matches(source):
        project = match[1] or match[4].rstrip("/").rpartition("/")[2]
        yield Mention("names", "service", match[2] or match[3], line, owner=project)


def _uses(source: SourceFile) -> Iterator[Use]:
    for end, _ in _NAME_END.matches(source):
        if is_telling(name := _word_ending_at(source.text, end.end())):
            yield Use(_folded(name), _holder(source.text, end.start()))


def _address(address: str, text: str, start: int, line: int) -> Iterator[Mention]:
    lines = text[max(start - 400, 0) : start].split("\n")
    # An item of a list is judged by the line that opens the list.
    opening = next((one for one in reversed(lines) if not re.match(r"""\s*(?:["'`]|[\w.]*$)""", one)), "")
    if not NO_CALL.search(f"{opening} {lines[-1]} {address}"):
        yield Mention("calls", "service", address, line, holder=_holder(text, start))


def _holder(text: str, place: int) -> str:
    """The telling name, such as `ORDERS_URL`, that the line of this place defines."""
    start = max(text.rfind("\n", 0, place) + 1, place - 200)
    found = _DEFINITION.match(text, start, place + 30)
    return _folded(found[1]) if found and is_telling(found[1]) else ""


def _word_ending_at(text: str, end: int) -> str:
    return re.split(r"\W", text[max(end - 80, 0) : end])[-1]


def _folded(name: str) -> str:
    return name.replace("_", "").lower().removeprefix("get")
