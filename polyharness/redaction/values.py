"""Whether a value is a real secret, or only stands where one would: a placeholder, a reference, a label, code."""

import re

from polyharness.redaction.names import Holds, what_it_holds
from polyharness.redaction.spans import REDACTED
from polyharness.redaction.words import (
    is_common_word,
    is_favourite_password,
    is_jumble,
    is_random,
    vocabulary,
    words_of,
)

_REFERENCE = re.compile(
    r"""
      [$#]\{[\w{ .-]+(?:[}:?\[(|/]|$) | \$\([\w< ] | \{\{ | \{% | <%= | <\?
    | ^<[^>]*>$ | ^<[A-Za-z_-]+$ | <[A-Za-z_-]{4,}> | ^\[[\w -]+\]$
    | \{[\w.\[\]'"()!:]*\} | ^\(\(.*\)\)$ | ^\([a-z ]+\)?$
    | ^%[\w():]+%$ | ^@@?[\w.]+@@?$ | ^\[\w+\(.*\)\]$
    | ^__\w+__$ | %\(\w+\) | %\[\d\] | ^(?:\W*%[sdvq])+\W*$ | ^\\?\$\d$
    | (?:^|[:/ _-])\\?\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*\d?)(?:$|[:/@.\[-])
    | ^(?:ENC[(\[]|\{cipher\}|\$ANSIBLE_VAULT|arn:|vault:|ref\+|env:|file:|ssm:|secretsmanager:|classpath:|encrypted:)
    | ^@Microsoft\.KeyVault\(
    """,
    re.VERBOSE,
)
_MASK = re.compile(r"(?i)\.\.\.|…|\*\*\*|••|●●|x{5}|(?:^|[-_])x{3,}$|^(?:\w{1,8}[-_])?(.)\1*$|^[0-]+$|^\W+$")
_SAMPLE = re.compile(
    r"EXAMPLE|abcdefgh|1234567890|(?i:placeholder|redacted|change[-_ ]?(?:me|it|this)|\byour[-_ a-z]{3}|[-_]here$)"
)
_PLACE = re.compile(
    r"(?!base64)[a-z][\w+.-]*://\S*|(?:~|\.{1,2}|\$\w+)?(?:/[\w.@*-]+)+/?|[A-Za-z]:\\.*"
    r"|[\w.+-]+@[a-z0-9-]+(?:\.[a-z]{2,})+"
    r"|[\w./-]+\.(?:pem|key|crt|p12|pfx|jks|pub|json|ya?ml|txt|env|gpg|asc|enc|html?|md|py|[jt]sx?|go|rb|php|sh|png|jpe?g|pdf|csv|zip)(?::\d+)*"
    r"|[a-z_.-]+\d?(?:/[\w.-]+)+"
)
_HASH = re.compile(r"\$(?:2[abxy]?|argon2\w*|scrypt|pbkdf2[\w-]*)\$|(?:pbkdf2[_:])?sha\d+[-:$=]|h1:|\{[a-z]+\}\$")
_NUMBER = re.compile(
    r"(?:[\w/-]+@)?[~^<>=v]*\d+(?:[.,:_/-][\dx*]+)+(?:[-+T][\w.:]+|Z)?|\d+[a-zA-Z]{1,3}|0x[\da-fA-F]{1,8}|#[\da-f]{6}"
)
_PATTERN = re.compile(r"^/?\^.*[$+*}]|\(\?[=:!i]|\[[^\]]*(?:a-z|A-Z|0-9)|\\[dswS][+*{]|^\.[*+]|^[a-z_]+(?:\|[\w:,]+)+$")
_TECHNICAL = re.compile(
    r"(?i)(?<![0-9])(?:sha|md|aes|rsa|base|utf|u?int|float|bytes?|oauth|argon|pbkdf|pkcs|ed|[hre]s|ipv|uuid|tls|http|x|"
    r"(?:var)?char|chacha|poly|ec|win|fido|auth|log|[ivuf])-?(?:1305|25519|509|512|384|256|255|128|64|32|20|16|12|[0-8])"
    r"(?:id|j)?(?![0-9])"
    r"|\b(?:[AL]?GPL-[\d.]+|s3|k8s|i18n|2fa|e2e|\d+-(?:bit|byte|char|character|digit|day|hour|minute)s?)\b"
)
_CODE = re.compile(
    r"[*&!@:$(\[{+-]*[A-Za-z_][\w$]*(?:(?:[?!]?\.|::|->|\\)[A-Za-z_$][\w$]*)*(?:(?P<call>[(\[<{].*)|[?!*]|\+\+)?"
)
_EXPRESSION = re.compile(
    r"\)(?:\.[a-z_]{2}|[,;:\[]|$)|\(\)|,[\w$]+[:=]|&&|\|\||/\*|^\w+\?\w+:|^\w+=[\"']"
    r"|\w\.[A-Za-z]+[*+]\d+$|^[+|)}]|^/.*/[gimsu]*$|:[\"']"
)
_ARGUMENT_OR_CALL = re.compile(r"(?:[a-z_]+|[A-Z_]+)=(?:[A-Za-z_.]*|\d{1,2})|[a-z_.]+\(\)")
_SYMBOL = re.compile(r"[!@#$%^&*+=?~|<>(){}\[\];]")
_NAMED_OR_PUBLIC = re.compile(
    r"(?:[A-Za-z][a-z]+[-_:/.]){2}(?:[a-z]+\d*[-_:/.]|[0-9a-f]+$)|[a-z]+[-_:][0-9a-f]{8}-[0-9a-f-]{27}$"
    r"|AAAA[BCE]|MI[IG]\w{2,3}ANBgkq|MFkw|pk[_.]|age1|[0-9a-fA-F]{,19}$"
)
_IN_GROUPS = re.compile(r"[a-z]{4}([ -])[a-z]{4}\1[a-z]{4}\1[a-z]{4}|[A-Z0-9]{4,6}(?:-[A-Z0-9]{4,6}){3,}")
_SHA_OR_UUID = re.compile(r"(?i)[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_STAND_IN_WORDS = vocabulary("""
    adgangskode bad bar baz contrasena dummy empty example fake fixme foo foobar generate incorrect insecure insert
    invalid jelszo lozinka mock mocked none null parola passord replace salasana sample some stub tbd test testing todo
    unused valid wrong xxx your
""")
_GENERIC = re.compile(
    r"(?:my|the|a|new|old|dev|local|db|root|user|api|app|access|auth|refresh|client|test|fake|dummy|some|mock|top|super"
    r"|pass(?:word|wd|phrase)?|pwd?|secret|token|key|value|val|arg|param|str|hash|input|field|abc|def|xyz|qwerty)+"
    r"(?:\d|123|1234|12345|123456|12345678|456|789)?"
)
_SENTENCE_WORDS = vocabulary("""
    a after an and are ask at be before by can cannot characters confirm could do does empty enter error field for from
    has have here if in invalid is it keep least leave long may missing must no not of on only optional or please
    required see short should string text that the this to too use used user value was when will with without you your
""")
_LEET = re.compile(r"[a-z][013-57@$][a-z]{2}|[A-Z][013][a-z]{2}")
_MENTION = re.compile(r"(?i)pass|pwd|secret|token|cred")


def is_secret(value: str, holds: Holds, *, is_literal: bool) -> bool:
    """`is_literal` says that the value is data for certain. Otherwise it could as well be code or prose."""
    if is_jumble(value):
        return True
    if holds is Holds.PERHAPS_A_KEY:
        return is_key(value) and not is_digest(value) and (is_literal or not _is_code(value))
    if holds is Holds.KEY and (len(value) < 8 or _is_name(value)):
        return False
    return is_password(value) if is_literal else is_made_up(value)


def is_stand_in(value: str) -> bool:
    """A placeholder, a mask, a reference to a variable, or a word that only a development setup would use."""
    if REDACTED[:-1] in value or _REFERENCE.search(value) or _MASK.search(value) or _SAMPLE.search(value):
        return True
    if not _SYMBOL.search(value) and not _STAND_IN_WORDS.isdisjoint(words_of(value)) and not is_random(value):
        return True
    if _GENERIC.fullmatch(re.sub(r"[-_. ]", "", value.lower())):
        return not re.fullmatch(r"(?:[A-Z][a-z]+)+\d{3,}", value)  # Weak as `Password123` is, people really use it.
    return is_common_word(value) and not is_favourite_password(value)


def is_password(value: str) -> bool:
    """For a literal in a place that is meant for a password."""
    if len(value) < 4 or _is_something_else(value):
        return is_jumble(value)
    if " " in value:
        return is_passphrase(value) or _has_spaces_and_noise(value)
    if value.isdigit():
        return len(value) >= 6 and value not in "01234567890"
    if _has_digit_or_symbol(value) or is_random(value):
        return True
    # One word with a capital is a label in some language, and one in capitals is a constant.
    is_coined = value.isascii() and value.isalpha() and value.islower() and len(value) >= 6
    return (is_coined and not _MENTION.search(value) and not what_it_holds(value)) or is_passphrase(value)


def is_made_up(value: str) -> bool:
    """Whether it is a password or a key on its looks alone, since no identifier or word looks like it."""
    if len(value) < 6 or " " in value or value.isdigit() or _is_code(value) or _is_something_else(value):
        return is_jumble(value)
    return _has_digit_or_symbol(value) or is_random(value) or (value.count("-") >= 3 and is_passphrase(value))


def is_chosen(value: str) -> bool:
    """As people make a password of words: with digits for letters, or a year at the end."""
    rest = _TECHNICAL.sub("", value)
    return is_made_up(value) and bool(
        _LEET.search(rest) or re.fullmatch(r"[A-Za-z][a-zA-Z-]+(?:19|20)\d\d", rest) or is_random(rest)
    )


def has_a_number(value: str) -> bool:
    """Other than that of a version or a standard, as in `OAuth2` or `sha256`."""
    return bool(re.search(r"\d", _TECHNICAL.sub("", value)))


def is_key(value: str) -> bool:
    """Long and random, with no variable's name or other words around it."""
    if len(value) < 14 or " " in value or not is_random(value) or _is_something_else(value):
        return False
    return not _NAMED_OR_PUBLIC.match(value)


def is_digest(value: str) -> bool:
    return bool(_SHA_OR_UUID.fullmatch(value))


def _is_name(value: str) -> bool:
    """Keys and tokens have names too, such as `orders-2024`, and a parser's tokens are words."""
    if is_random(value) or is_passphrase(value):
        return False
    is_joined = re.fullmatch(r"(?![a-z]+:\w+$)[a-z0-9]+(?:[-_:.][a-z0-9]+)+|[A-Z0-9]+(?:_[A-Z0-9]+)+", value)
    return value.isalpha() or value.isdigit() or bool(is_joined and (len(value) < 20 or not re.search(r"\d\d", value)))


def _is_something_else(value: str) -> bool:
    if _ARGUMENT_OR_CALL.fullmatch(value) or _HASH.match(value) or _NUMBER.fullmatch(value) or _PATTERN.search(value):
        return True
    # Base64 can start with a slash too.
    if _PLACE.fullmatch(value) and (not is_random(value) or "://" in value or re.search(r"/[a-z]{3,}/|\.\w+$", value)):
        return True
    is_foreign = not value.isascii() and not re.search(r"[A-Za-zÀ-ž]\d|\d[A-Za-z]|\d{3}", value)
    return is_foreign or is_stand_in(value)


def _has_digit_or_symbol(value: str) -> bool:
    rest = _TECHNICAL.sub("", value)
    if not any(map(str.isalpha, value)):
        return False
    if _MENTION.search(rest):  # Labels and selectors: `Password?`, `Password*`, `#password`.
        rest = rest.strip("#*?!")
    return bool(re.search(r"\d", rest) or _SYMBOL.search(rest))


def _has_spaces_and_noise(value: str) -> bool:
    pieces = value.split() or [""]
    is_sentence = not _SENTENCE_WORDS.isdisjoint(map(str.lower, pieces)) or _GENERIC.fullmatch(pieces[0].lower())
    return not is_sentence and value.isascii() and any(map(_is_noisy_word, pieces))


def _is_noisy_word(word: str) -> bool:
    return bool(_LEET.search(word)) or (is_made_up(word) and has_a_number(word))


def is_passphrase(value: str) -> bool:
    """Words that make no sentence and no name."""
    words = words_of(value)
    if _IN_GROUPS.fullmatch(value) and not all(map(is_common_word, words)):
        return True
    if not re.fullmatch(
        r"[a-z]+(?:_[a-z]+){3,}|[A-Za-z]+(?: [A-Za-z]+){3,}|[A-Za-z]+(?:-[A-Za-z]+){2,}|(?:[A-Z][a-z]+){3,}", value
    ):
        return False
    is_seed_phrase = len(words) >= 12 and all(len(word) > 2 and word not in ("the", "and") for word in words)
    if not is_seed_phrase and (_MENTION.search(value) or not _SENTENCE_WORDS.isdisjoint(words)):
        return False
    return 4 * sum(map(is_common_word, words)) >= 3 * len(words)


def is_expression(value: str) -> bool:
    """Whether text without quotes can only be code."""
    return bool(_EXPRESSION.search(value)) and not (is_random(re.split("[(,]", value)[0]) or is_jumble(value))


def _is_code(value: str) -> bool:
    if is_expression(value):
        return True
    if not (code := _CODE.fullmatch(value)):
        return value.startswith(("(", "[", "{", "<", "-", "`")) and not is_random(value)
    name = value[: code.start("call")] if code["call"] else value
    if is_random(name) and not name.endswith(("Key", "Token", "Secret")):
        return bool(code["call"]) and value.endswith(("(", "()"))
    if code["call"] or re.search(r"\.|::|->|\\", name):
        return not re.fullmatch(r"[A-Z][A-Za-z.]+\d{2,}!?", _TECHNICAL.sub("", value))
    if re.fullmatch(r"[A-Z]\w+[a-z](?:Key|Token)", name):
        return True
    # People end a password with a year or a few digits, and number their variables with one.
    numbers = re.findall(r"\d+", _TECHNICAL.sub("", name))
    if re.search(r"^[A-Za-z].*\$(?!\d$)", name) or (name.endswith("!") and name[0].isupper()):
        return False
    is_numbered = len(numbers) == 1 and len(numbers[0]) == 1 and re.search(r"\d(?![a-z])", name)
    return not numbers or bool(is_numbered and re.search(r"[_$]|^[a-z]+\d?[A-Z]", name))
