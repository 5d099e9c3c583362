"""Telling words from noise."""

import re
from functools import cache

_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{5}|q[^ul]|[jxz][^aeiouycmpst]|^[^aeiouy]+$")
_CHUNK = re.compile(r"[A-Za-z0-9]{8,}")
_HEX = re.compile(r"(?i)(?=.*[a-f])(?=.*\d)(?:0x)?[0-9a-f-]{16,}")
_JUMBLE = re.compile(r"(?!\$\w+\$|.*(?:a-z|A-Z|\\|\$\{|\.\.\.))(?=.*[!#$%&*?@^~])[!-~]+")
_LONGEST_WORD = 20


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SHORT_WORDS = vocabulary("""
    add all and api app arg aws by cfg ctx db dev env err for get has html http https id in is jwt key log map max min
    my new no not of old on pw pwd raw req res set smtp sql src ssh ssl str tls tmp to ui url use val var with xml
""")
# What development setups use as passwords, and a dictionary lacks.
_SOFTWARE = vocabulary("""
    admin administrator airflow anonymous bcrypt boolean cassandra clickhouse cockroach couchdb default demo devel
    developer django docker elastic elasticsearch grafana guest hidden influxdb integer jenkins keycloak kibana laravel
    localdev localhost localstack mariadb master memcached minio minioadmin mongo mongodb mssql mysql nextcloud
    opensearch oracle pgadmin postgis postgres postgresql prisma private prometheus rabbitmq redis secure sonarqube
    sqlite sqlserver string supabase superset superuser symfony timescale timescaledb tomcat ubuntu unknown vagrant
    wordpress
""")


def words_of(text: str) -> list[str]:
    """In lower case, however they were joined: `dbPassword2` has db, password and 2."""
    return [run.lower() for run in _RUN.findall(text)]


def is_common_word(text: str) -> bool:
    word = text.lower()
    return word.isalpha() and (word in _SOFTWARE or word in _dictionary())


def is_favourite_password(text: str) -> bool:
    """A word such as `swordfish`, which is seen more often as a password than in prose."""
    return text.lower() not in _SOFTWARE and _dictionary().get(text.lower()) == "passwords"


def is_random(text: str) -> bool:
    """Whether a generator made it, or a long part of it."""
    joined = re.sub(r"[-+/=]", "", text)
    is_grouped = len(joined) >= 12 and joined.isalnum() and len(re.findall(r"\d[A-Za-z]", text)) >= 3
    return bool(_HEX.fullmatch(text)) or any(map(_is_noise, _CHUNK.findall(text))) or (is_grouped and _is_noise(joined))


def is_jumble(text: str) -> bool:
    """As a password manager makes them, with so many symbols that it could pass for code or a pattern."""
    words = [word for word in words_of(text) if word.isalpha()]
    spoken = sum(len(word) for word in words if _is_speakable(word))
    capitals, small = (len(set(re.findall(letters, text))) for letters in ("[A-Z]", "[a-z]"))
    is_varied = len(text) >= 14 and min(capitals, small) >= 3 and len(set(text)) >= min(0.7 * len(text), 30)
    return is_varied and len(words) >= 6 and 4 * spoken < len(text) and bool(_JUMBLE.fullmatch(text))


def _is_noise(chunk: str) -> bool:
    if chunk.isalpha() and chunk.isupper() and len(chunk) < 16:  # Constants run words and initials together.
        return False
    words = words_of(chunk)
    spoken = sum(len(word) for word in words if _is_speakable(word))
    noise = sum(len(word) if word.isalpha() else min(len(word), 2) for word in words) - spoken
    numbers = sum(map(str.isdigit, words))
    scraps = sum(not _is_speakable(word) for word in words)
    return (
        noise > max(spoken, 5) or (numbers >= 3 and 2 * noise > spoken) or scraps > max(3, 1.5 * (len(words) - scraps))
    )


def _is_speakable(word: str) -> bool:
    if word in _SHORT_WORDS or word in _SOFTWARE:
        return True
    return 4 <= len(word) <= _LONGEST_WORD and not _UNSPEAKABLE.search(word)


@cache
def _dictionary() -> dict[str, str]:
    """Each word, with the list in which it ranks highest."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS

    return {word: name for name, words in FREQUENCY_LISTS.items() for word in words}
