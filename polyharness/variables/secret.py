"""Which variables hold a secret, or lead to one.

This is quicker to suspect than redaction is: a variable that is withheld for nothing costs one line of config.
"""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from polyharness.redaction import Redactor
from polyharness.redaction.names import Holds, what_it_holds

_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|ACCESSKEY|PRIVATEKEY|COOKIE|WEBHOOK)S?(_|\d|$)"
    r"|(^|_)(KEYS?|PASS|PW|PAT|AUTH|AUTHORIZATION|BEARER|CREDS|DSN|JWT|PSK|SAS|CONNECTION_?STRING)(_|\d|$)"
    r"|._PWD$|^(BW|OP)_SESSION|^(KUBECONFIG|NETRC|PGPASSFILE)$|_ASKPASS$|^(IDENTITY_HEADER|SSH_AGENT_PID)$"
)
_HARMLESS_NAME = re.compile(r"PUBLIC|PUBLISHABLE|^GIT_CONFIG_KEY_|(^|_)(MAX|MIN)_|_(LIMIT|TIMEOUT|TTL|TYPE|BACKEND)$")
_HARMLESS_VALUE = re.compile(r"|[01]|true|false|yes|no|on|off|none", re.IGNORECASE)
_LOGIN = re.compile(r"://[^\s/@:]*:[^\s/]+@|https?://[^\s/@:]{16,}@|^[\w.-]+:[^\s/@:]+@(tcp|unix)\(")
_SETTING = re.compile(
    r"(?<!\*\.)(password|passwd|pwd|secret|token|key|\bsig)[\"']?\s*[=:]\s*\S|\b(bearer|basic) \S{8}", re.IGNORECASE
)
_RANDOM_WORD = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=(?:.*\d){3})[\w+][\w+/-]{31,}={0,2}", re.ASCII)
_WORTH_SCANNING = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}|-----BEGIN")
_GIT_SETTING = re.compile(r"GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)")


def secret_names(environment: Mapping[str, str], known: Collection[str] = ()) -> set[str]:
    """`known` are secret whatever they look like."""
    names = {name for name, value in environment.items() if name in known or _is_secret(name, value)}
    copied = [value for value in map(environment.__getitem__, names) if _is_distinctive(value)]
    names |= {name for name, value in environment.items() if any(secret in value for secret in copied)}
    if any(map(_GIT_SETTING.fullmatch, names)):  # git refuses to run with only a part of these.
        names |= set(filter(_GIT_SETTING.fullmatch, environment))
    return names


def secret_values(environment: Mapping[str, str], known: Collection[str] = ()) -> set[str]:
    """What to take out of logs. Redaction finds the password inside a longer value by itself."""
    named = (value for name, value in environment.items() if name in known or _names_a_secret(name))
    return {*filter(_is_distinctive, named), *filter(_RANDOM_WORD.fullmatch, environment.values())}


@lru_cache(maxsize=1024)
def _is_secret(name: str, value: str) -> bool:
    if _HARMLESS_VALUE.fullmatch(value):
        return False
    if _names_a_secret(name) or _LOGIN.search(value) or _SETTING.search(value) or _RANDOM_WORD.fullmatch(value):
        return True
    # The scanner knows each provider's keys, and takes half a second to load.
    return not value.startswith("/") and bool(_WORTH_SCANNING.search(value)) and Redactor().redact(value) != value


def _names_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z\d]+", "_", name).upper()
    return bool(_NAME.search(words) or what_it_holds(name) is Holds.PASSWORD) and not _HARMLESS_NAME.search(words)


def _is_distinctive(value: str) -> bool:
    """Neither a path nor a plain word, which other variables and any log may hold too."""
    is_long = len(value) >= (16 if value.isalpha() else 8)
    return is_long and not value.startswith(("/", "~/"))
