"""What needs no grammar: the addresses of other services in any source, and the names and ports of its own."""

import re
from collections.abc import Iterator

from polyharness_graph.apis.comments import in_code
from polyharness_graph.apis.findings import Mention, Use
from polyharness_graph.apis.frameworks import GENERATED_TEMPLATES
from polyharness_graph.apis.holes import reference
from polyharness_graph.apis.names import is_telling, public_domain
from polyharness_graph.apis.urls import is_local

SCHEMES = r"https?|lb|grpcs?|wss?|https\+http|h2c|dns|discovery|static"
NO_CALL = re.compile(
    r"(?i)cors|origin|redirect|callback|return.?ur|issuer|authority|audience|jwk|oauth|openid|oidc|log.?out|allowed|trusted"
    r"|health|probe|prometheus|scrape|swagger|springdoc|api.?docs|eureka|config.?server|cloud.config|config.import"
    r"|boot.admin|otel|otlp|zipkin|jaeger|tracing|no_proxy|kestrel|xmlns|\$schema|wait|success.?ur|cancel.?ur"
)
"""An address beside one of these words is not one that the service sends its own requests to."""

# Each starts with a literal, which lets the search skip ahead.
_URL = re.compile(r"://+([\w.-]+(?::\d+)?)(?![\w.:-]*@)")
_FROM_SETTINGS = re.compile(r"(?i)(?:env|conf|propert|\$\{).*\Z|(?:service|svc|api|server|grpc|http)_address\Z")
_ENDINGS = "URL|URI|HOST|ADDR|ADDRESS|ENDPOINT|Url|Uri|Host|Addr|Address|Endpoint|_url|_uri|_host|_addr|_endpoint"
_NAME_END = re.compile(rf"(?:{_ENDINGS})\b")
_DEFINITION = re.compile(rf"[\w \t]*?(\w+(?:{_ENDINGS}))(?:: ?\w+)?[ \t]*[:=]")
_HOST_AND_PORT = re.compile(r'"([a-z][\w.-]+:\d{2,5})"|\'([a-z][\w.-]+:\d{2,5})\'')
_VARIABLE = re.compile(r"_(?:HOST|HOSTNAME|HOST_?(?:AND_?)?PORT|ADDR|ADDRESS|URL|URI|ENDPOINT)\b")
_PORT = re.compile(
    r"""(?i)(?:listen\w*|\.run|\.start|\bport\b[^\n=:]{0,20}(?:=|:|\|\||\?\?|,))[^\n\d]{0,40}?\b(\d{4,5})\b"""
)
_HELD_CLIENT = re.compile(r"(?:Client|Feign|FeignService|Proxy)(?= \w+;)")
_LIBRARY_CLIENT = re.compile(r"Client|Proxy|Web|Rest|I?Http|Discovery|Redis|Mongo|S3|Amazon|Ok|Dapr")
_GENERATED = tuple(map(re.compile, GENERATED_TEMPLATES))
_ASPIRE = re.compile(r'\.Add(?:Project<(?:\w+\.)*(\w+)>\(\s*"([\w-]+)"|\w+App\(\s*"([\w-]+)",\s*"([^"]+)")')


def read(text: str) -> Iterator[Mention | Use]:
    yield from _addresses(text)
    yield from _uses(text)
    yield from _own_names(text)
    for match, line in in_code(_HELD_CLIENT, text):
        if is_telling(name := _word_ending_at(text, match.end())) and not _LIBRARY_CLIENT.match(name):
            yield Mention("calls", "service", "", line, title=name)
    for match, line in (found for pattern in _GENERATED for found in in_code(pattern, text)):
        yield Mention("calls", "http", f"ANY {match[1]}", line, client=("",))


def _addresses(text: str) -> Iterator[Mention]:
    for match, line in in_code(_URL, text):
        is_inside = not public_domain(match[1]) and not is_local(match[1])
        if is_inside and re.search(rf"\b(?:{SCHEMES})$", text[max(match.start() - 12, 0) : match.start()]):
            yield from _address(f"//{match[1]}", text, match.start(), line)
    for match, line in in_code(_HOST_AND_PORT, text) if re.search(r":\d{2,5}[\"']", text) else ():
        yield from _address(f"//{match[1] or match[2]}", text, match.start(), line)
    for match, line in in_code(_VARIABLE, text):
        # `SHIPPING_ADDRESS` is nearly always where a parcel goes.
        is_postal = match[0] == "_ADDRESS" and not _FROM_SETTINGS.search(text, max(match.start() - 80, 0), match.end())
        if (name := _word_ending_at(text, match.end())).isupper() and not is_postal:
            yield from _address(reference(name), text, match.start(), line)


def _own_names(text: str) -> Iterator[Mention]:
    if any(sign in text for sign in (".listen(", "ListenAndServe(", ".run(", ".Run(", "Listen(")):
        yield from (Mention("names", "service", f":{match[1]}", line) for match, line in in_code(_PORT, text))
    for match, line in in_code(_ASPIRE, text) if "DistributedApplication" in text else ():
        project = match[1] or match[4].rstrip("/").rpartition("/")[2]
        yield Mention("names", "service", match[2] or match[3], line, owner=project)


def _uses(text: str) -> Iterator[Use]:
    for end, _ in in_code(_NAME_END, text):
        if is_telling(name := _word_ending_at(text, end.end())):
            yield Use(_folded(name), _holder(text, end.start()))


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
