"""Files that are credentials by their name or their format, whatever can be read in them."""

import json
import re
from pathlib import PurePosixPath

from polyharness.base.text import decode
from polyharness.redaction.names import Holds, what_it_holds
from polyharness.redaction.values import is_made_up, is_password

_TEMPLATE = re.compile(r"(?i)[._-](?:example|sample|template|tmpl|tpl|dist|defaults?|schema)\b|^(?:example|sample)\.")
_ENV_FILE = re.compile(r"\.env(?:[._-].*)?(?<!\.(?:js|ts|py|md))|(?!process\.|import\.meta\.).*\.env|\.dev\.vars")
_KEY_STORE = re.compile(
    r"(?i).*\.(?:p12|pfx|jks|jceks|bks|keystore|kdbx?|keytab|keychain(?:-db)?|ppk|p8|pkcs8)|secring\.gpg"
)
_KEY_FILE = re.compile(r"(?i).*\.key|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-]\w+)?")
_LOGIN_FILE = re.compile(
    r"[._]netrc|\.pgpass|pgpass\.conf|\.git-credentials|\.htpasswd|\.vault-token|Login Data|key4\.db"
)
_NAMED_FOR_SECRETS = re.compile(
    r"(?i)(?:.*[._-])?(?:pass(?:wd|words?)?|secrets?|cookie|cred(?:s|entials)|tokens?|auth|keyfile)"
    r"(?:[_-][\w-]*)?(?:\.txt|\.csv)?"
)
_DER_KEY = re.compile(
    rb"(?s)\x30(?:\x82..|\x81.|[\x2e-\x7f])\x02\x01(?:[\x00\x03]\x30|\x00\x02\x82|\x01\x04[\x20\x30\x42])"
)
_KEY_STORE_MAGIC = (b"\xfe\xed\xfe\xed", b"\xce\xce\xce\xce", b"\x03\xd9\xa2\x9a")
_STRING = re.compile(rb"[\t\n\r -~]{12,}")
_WIDE_STRING = re.compile(rb"(?:[\t\n\r -~]\0){11,}[ -~]?")
_LONGEST_LONE_VALUE = 4096


def is_env_file(name: str) -> bool:
    """One with a machine's own values. A template for it is not."""
    return bool(_ENV_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def is_credential_name(name: str) -> bool:
    """Whether a file of this name is meant for keys, passwords or a machine's own settings."""
    is_named = _KEY_STORE.fullmatch(name) or _KEY_FILE.fullmatch(name) or _LOGIN_FILE.fullmatch(name)
    # A bare word such as `auth` is more often a command or a folder.
    is_named = is_named or (_NAMED_FOR_SECRETS.fullmatch(name) if "." in name else None)
    return is_env_file(name) or bool(is_named and not _TEMPLATE.search(name))


def is_key_file(path: str, content: bytes) -> bool:
    """Whether the file as a whole is a key or a password. The start of `content` is enough."""
    file = PurePosixPath(path)
    if _DER_KEY.match(content) or (content.startswith(_KEY_STORE_MAGIC) and "trust" not in file.name.lower()):
        return True
    if not content.strip() or _TEMPLATE.search(file.name):
        return False
    if _LOGIN_FILE.fullmatch(file.name):
        return not re.search(rb"\$\{|\{\{|<\w", content)
    if _KEY_STORE.fullmatch(file.name) and "trust" not in file.name.lower():
        return True
    if _KEY_FILE.fullmatch(file.name) and not content.startswith(b"PK\3\4"):  # Keynote has that ending too.
        return b"PUBLIC KEY" not in content and "pub" not in file.stem.lower()
    return _is_lone_value(file, content) or _is_list_of_logins(file, content)


def readable_text(content: bytes) -> str:
    """All of a text file. Of any other, the strings in it, one to a line."""
    # One NUL among its first bytes would make a binary file pass for wide text, and hide the ASCII in it.
    if json.detect_encoding(content) in ("utf-8", "utf-8-sig", "utf-16") and "\0" not in (text := decode(content)):
        return text
    # Without a byte order mark, UTF-16 reads as ASCII with a NUL after each letter.
    wide = (found.replace(b"\0", b"") for found in _WIDE_STRING.findall(content))
    return decode(b"\n".join((*_STRING.findall(content), *wide)))


def _is_lone_value(file: PurePosixPath, content: bytes) -> bool:
    """As in `secrets/db_password.txt`, where the file's name is the only name that the value has."""
    stem = file.name.removesuffix(".txt")
    is_named = what_it_holds(stem) in (Holds.PASSWORD, Holds.KEY) or file.parent.name in ("secrets", ".secrets")
    if not is_named or len(content) >= _LONGEST_LONE_VALUE:
        return False
    value = decode(content).strip()
    return "\n" not in value and not re.search(r"[ =(]\S", value.rstrip("=")) and is_password(value[:200])


def _is_list_of_logins(file: PurePosixPath, content: bytes) -> bool:
    """As in `sasl_passwd` or `chap-secrets`: short rows of names and values, in a file that is named for secrets."""
    if not _NAMED_FOR_SECRETS.fullmatch(file.name) or content.startswith(b"#!") or len(content) >= _LONGEST_LONE_VALUE:
        return False
    rows = [row.split() for row in decode(content).splitlines() if not row.lstrip().startswith("#")]
    words = (word.strip("\"'") for row in rows for cell in row for word in re.split("[:,]", cell))
    return all(len(row) <= 5 for row in rows) and any(map(is_made_up, words))
