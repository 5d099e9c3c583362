"""What a name says about its value: `dbPassword` holds a secret, and `password_file` only leads to one."""

import re
from enum import Enum, auto
from functools import lru_cache

from polyharness.redaction.words import vocabulary, words_of


class Holds(Enum):
    PASSWORD = auto()
    """People choose these, so almost any value is one."""
    KEY = auto()
    """A value counts unless it is made of plain words."""
    PERHAPS_A_KEY = auto()
    """Only a long, random value counts."""


_PASSWORD = (
    "pass(?:wort|phrase|code)|pa?ss?wo?r?d|pwd|secret|kennwort|contrase(?:n|ñ)a|senha|wachtwoord|mot_?de_?passe|mnemonic"
    "|(?:require|store|key|root|db|admin|user|ssh|smtp|mail|ftp|bind|vault|wifi|sql|pg|my|proxy|ldap|redis)(?:pass|pw)|masterauth"
)
_KEY_OWNERS = (
    "api|access|secret|private|priv|signing|encryption|master|license|licence|account|subscription|auth|app|client"
    "|shared|preshared|hmac|aes|admin|service|write|deploy|consumer|application|unseal|recovery|activation|product|crypto|jwt|role"
)
_KEY = f"token|credential|(?:{_KEY_OWNERS})key"
CUES = (
    "pass|pw|psw|pasw|pssw|secret|token|key|cred|auth|sess|sid|salt|pepper|psk|pat\\b|pin\\b|cookie|bearer|jwt|hmac|seed|licen[cs]e|_api\\b"
    "|kennwort|contrase|senha|wachtwoord|mnemonic|community|recovery|пароль|密码|密碼|パスワード|비밀번호|패스워드"
)
"""In lower case. A name without one of these holds no secret."""

_WORDS = (
    (Holds.PASSWORD, re.compile(f"[a-z]*(?:{_PASSWORD})s?|pass|pw|psk|pin")),
    (Holds.KEY, re.compile(f"[a-z]*(?:{_KEY})s?|creds?|auth|authorization|bearer|pat|pepper")),
    (
        Holds.PERHAPS_A_KEY,
        re.compile(
            "[a-z]*(?:key|sessid|sessionid)s?|session|sess|sid|salt|cookie|jwt|hmac|seed|licen[cs]e|community|authentication|api"
        ),
    ),
)
_OTHER_SCRIPTS = re.compile("(?i)(?:пароль|密码|密碼|パスワード|비밀번호|패스워드|contraseña)$")
_TWO_WORD_PASSWORDS = re.compile("(?i)mot.de.passe|(?:seed|recovery).?phrase")
_KEY_OWNER = re.compile(_KEY_OWNERS)
# After the secret's word, these say which secret it is, or how it is written.
_VARIANTS = vocabulary("""
    admin again b base confirm confirmation current data db default dev development enc encoded hex live local material
    new old phrase plain plaintext primary prod production qa raw ro root rw secondary stage staging str string test
    text v val value wo
""")
# After it, these make the value a fact about the secret.
_FACTS = vocabulary("""
    address alg algo algorithm alias arn at attr backend button changed checksum class cmd column command count date
    desc description digest dir domain enabled encoder encryption endpoint env err error etag expiration expires expiry
    field file filename fingerprint format hash hashed hasher header help helper hint host id ids index issuer kind
    label len length lifetime limit location manager max message method min mode msg name names param path pattern
    placeholder policy prefix prompt provider pub public ref regex regexp required rules scope selector sha size source
    strategy template thumbprint time timeout title ttl type uri url user username uuid var version
""")
_NOT_SECRET = vocabulary("""
    cache cancellation continuation cursor dedup dedupe design encrypted existing first foreign hashed host idempotence
    idempotency last next object page pagination partition poly pub public publishable render resume routing row single
    site sort sync translation unique
""")


@lru_cache(maxsize=4096)
def what_it_holds(name: str) -> Holds | None:
    if _OTHER_SCRIPTS.search(name):
        return Holds.PASSWORD
    if name in ("PWD", "OLDPWD", "PASS"):  # A shell's folders, and a test's result.
        return Holds.KEY
    words = [word for word in words_of(_TWO_WORD_PASSWORDS.sub("password", name)) if word.isalpha()]
    if words[-2:] == ["session", "id"]:
        return Holds.PERHAPS_A_KEY
    for index in reversed(range(len(words))):
        before, word, after = words[index - 1] if index else "", words[index], words[index + 1 :]
        if holds := next((holds for holds, pattern in _WORDS if pattern.fullmatch(word)), None):
            if before in _NOT_SECRET or word in ("pubkey", "publickey", "sitekey") or _FACTS.intersection(after):
                return None
            if not _VARIANTS.issuperset(after):
                return Holds.PERHAPS_A_KEY if holds is not Holds.PERHAPS_A_KEY else None
            return _refined(holds, before, word)
    return None


def _refined(holds: Holds, before: str, word: str) -> Holds:
    if word in ("key", "keys") and _KEY_OWNER.fullmatch(before):
        return Holds.KEY
    is_doubtful = word in ("secrets", "passwords") or (word == "pin" and before not in ("card", "user", "sim", "admin"))
    return Holds.KEY if is_doubtful else holds
