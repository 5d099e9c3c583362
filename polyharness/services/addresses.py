"""Where a service listens, and the variables by which a consumer finds it."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from polyharness.git import Git

_LOCAL = "127.0.0.1:$PORT"
_OF_A_URL = ("URL", "URI", "ENDPOINT", "ORIGIN", "BASE", "ROOT")
_MAYBE_OF_A_URL = ("HOST", "ADDR", "ADDRESS", "DOMAIN", "SERVER", "SERVICE", "BACKEND", "API")
_VARIABLE = rf"[A-Z][A-Z0-9_]*({'|'.join(_OF_A_URL + _MAYBE_OF_A_URL)})"
_URL = r"https?://[\w.-]+(?::\d+)?(?P<path>/[\w./-]*)?"
_IS_SET = re.compile(rf"""(?m)^(?:export )?(?P<name>{_VARIABLE}) ?= ?["']?{_URL}""")
_READS_A_VARIABLE = re.compile(
    rf"(?i:env\w*|var)\W{{1,4}}(?i:(?:get|fetch)\W{{1,3}})?(?P<name>{_VARIABLE})\b"
    rf"(?P<default>.{{0,40}}?{_URL})?"
)
_FIXED_ADDRESS = r"(localhost|127\.0\.0\.1):([0-9]{4,5})"
_CODE = (":!*.md", ":!*.min.js", ":!*.map", ":!*lock*")
_OF_ANY_BACKEND = re.compile(r"(^|_)(API|BACKEND|SERVER|SERVICE)(_|$)")
_SAYS_NOTHING = re.compile(
    "API|SERVICE|SERVER|BACKEND|APP|SVC|HTTP|REST|V[0-9]|VITE|REACT|VUE|NEXT|NUXT|EXPO|PUBLIC|INTERNAL|TEST"
    "|URL|URI|ENDPOINT|ORIGIN|BASE|ROOT|HOST|ADDR|ADDRESS|DOMAIN"
)


def on_loopback(command: str) -> str:
    """One that was written for a container or a host listens on every interface."""
    command = re.sub(r"(?<![\w.])0\.0\.0\.0(?![\w.])|\[::\]|(?<=[ =])(?=:\$\{?PORT\b)", "127.0.0.1", command)
    return re.sub(r"\bgunicorn(?= )(?![^;&|]* (-b|--bind))", f'gunicorn -b "{_LOCAL}"', command)


def mentions_of(host: str, environment: Mapping[str, str]) -> tuple[dict[str, str], int | None]:
    """A container's variables that lead to `host`, as they must be on this machine, and the port that they name."""
    address = re.compile(rf"(?:(?<=//)|(?<=@)|^(?=[\w.-]+:\d+$)){re.escape(host)}(?::(\d+))?(?=[/?;]|$)")
    found, ports = {}, []
    for name, value in environment.items():
        if mention := address.search(value):
            found[name] = address.sub(lambda _: _LOCAL, value, count=1)
            ports.append(mention[1])
        elif value == host and (stem := re.fullmatch(r"(.*?)(HOST(NAME)?|SERVER|ADDR(ESS)?)", name)):
            found |= {name: "127.0.0.1", f"{stem[1]}PORT": "$PORT"} if stem[1] else {}
            ports.append(environment.get(f"{stem[1]}PORT"))
    return found, next((int(port) for port in ports if port and port.isdecimal()), None)


def variable_in(checkout: Path, service: str, *, is_only_provider: bool) -> dict[str, str]:
    """The one that the consumer's code reads for that service's address, if that can be told."""
    lines = Git(checkout).attempt("grep", "-h", "-I", "-E", "-e", _VARIABLE, "--", ":!*.md", ":!*.min.js") or ""
    settings = Git(checkout).attempt("grep", "-h", "-I", "-E", "-e", _VARIABLE, "--", "*.env", "*.env.*") or ""
    examples = {found["name"]: found["path"] or "" for found in _IS_SET.finditer(settings)}
    paths: dict[str, str] = {}
    for found in _READS_A_VARIABLE.finditer(lines):
        # `API_HOST` may hold a bare host name, so it counts only if it is seen to hold a URL.
        if (name := found["name"]).endswith(_OF_A_URL) or found["default"] or name in examples:
            paths[name] = paths.get(name) or found["path"] or ""
    paths = {name: path or examples.get(name, "") for name, path in paths.items()}
    named = [name for name in paths if _telling_words(name) and _telling_words(name) == _telling_words(service)]
    names = named or [
        name for name in paths if is_only_provider and _OF_ANY_BACKEND.search(name) and not _telling_words(name)
    ]
    return {name: f"http://{_LOCAL}{paths[name]}" for name in names}


def fixed_address(consumer: Path, provider: Path, variables: Collection[str]) -> str | None:
    """Where the consumer has the provider's usual port written out, on a line that reads none of `variables`."""
    lines = Git(consumer).attempt("grep", "-z", "-n", "-I", "-E", "-e", _FIXED_ADDRESS, "--", *_CODE) or ""
    places: dict[str, str] = {}
    for file, line, text in re.findall(r"(.+)\0(\d+)\0(.*)", lines):
        if (found := re.search(_FIXED_ADDRESS, text)) and not any(name in text for name in variables):
            places.setdefault(found[2], f"{found[0]} ({file}:{line})")
    listens = ("grep", "-l", "-I", "-i", "-E", "-e")
    for port, place in places.items():
        if Git(provider).attempt(*listens, f"(port|listen|expose).*[^0-9]{port}([^0-9]|$)", "--", *_CODE):
            return place
    return None


def _telling_words(name: str) -> set[str]:
    return {
        word.removesuffix("S") for word in re.findall("[A-Z0-9]+", name.upper()) if not _SAYS_NOTHING.fullmatch(word)
    }


def likely_variable(service: str) -> dict[str, str]:
    return {f"{re.sub('[^A-Z0-9]+', '_', service.upper())}_URL": f"http://{_LOCAL}"}
