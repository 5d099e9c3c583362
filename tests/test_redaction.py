import base64
import hashlib
import itertools
import json
import random
import string
import uuid
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyharness.redaction import REDACTED, Redactor, ScannerError, redactor, scanner
from polyharness.workspace.snapshot.withhold import secret_in
from tests.support.fake_secrets import github_token, noise
from tests.support.secret_cases import cases

KEY_BODY = [noise(64, seed=line) for line in range(3)]
KEY_START = "-----BEGIN " + "PRIVATE KEY-----\n" + "\n".join(KEY_BODY)
TOKENS = [
    github_token(),
    "sk-ant-" + "oat01-" + noise(60),
    "sk_" + "live_" + noise(24),
    "AKIA" + noise(16, string.ascii_uppercase),
    "eyJ" + noise(20) + ".eyJ" + noise(30) + "." + noise(43),
    "dop_" + "v1_" + noise(64, "0123456789abcdef"),  # Only the scanner knows this one.
]
PASSWORD = noise(14)
WITH_PASSWORD = [
    "postgres://app:{}@db.example/shop",
    "Authorization: Bearer {}",
    'curl -H "Authorization: token {}" https://git.example',
    "curl -u admin:{} https://git.example",
    "deploy --api-key {} --now",
    "export DB_PASSWORD={}",
    'client_secret = "{}"',
    '{{"password": "{}"}}',
    "password: {}",
    "MAPS_KEY={}",
    '{{"content": "A=1\\nDB_PASS=\\"{}\\""}}',
]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("context", ["{}", "use {}, then go", "été ☃ ({})", "first\\n{}.", "a=1&b={}&c=2"])
def test_a_token_is_taken_out_wherever_it_stands(token, context):
    assert Redactor().redact(context.format(token)) == context.format(REDACTED)


@pytest.mark.parametrize("context", WITH_PASSWORD)
def test_a_password_is_known_by_its_context(context):
    assert PASSWORD not in Redactor().redact(context.format(PASSWORD))


@pytest.mark.parametrize("ending", ["\n-----END PRIVATE KEY-----", ""])
def test_a_private_key_goes_even_when_it_is_cut_off(ending):
    assert Redactor().redact(f"key:\n{KEY_START}{ending}\nNext line.") == f"key:\n{REDACTED}\nNext line."


@pytest.mark.parametrize("prefix", ["", "    12→", "keys/deploy.pem:3:"])
@pytest.mark.parametrize("lines", [KEY_START.split("\n"), [*KEY_BODY, "AQ==", "-----END PRIVATE KEY-----"]])
def test_either_end_of_a_key_goes_as_a_tool_prints_it(prefix, lines):
    text = "Read:\n" + "\n".join(prefix + line for line in lines) + "\nDone."
    assert Redactor().redact(text) == f"Read:\n{prefix}{REDACTED}\nDone."


def test_hashes_and_ordinary_code_survive():
    digest = hashlib.sha512(b"poly").digest()
    text = f"""
        commit {digest.hex()[:40]} and request {uuid.UUID(bytes=digest[:16])}
        "integrity": "sha512-{base64.b64encode(digest).decode()}",
        golang.org/x/oauth2 v0.21.0 h1:{base64.b64encode(digest[:32]).decode()}
        hash = "sha256:{digest.hex()[:64]}"
        token = lexer.next_token2(); password = os.environ["DB_PASSWORD"]; secret = self.secret_v2
        token_env = "GITEA_TOKEN"; API_KEY=${{API_KEY}}; Authorization: Bearer $TOKEN
        SORT_KEY=created_at2 CACHE_KEY=20240101 TOKEN_FILE=secrets/v2.txt CACHE_KEY={digest.hex()[:40]}
        git@git.example:acme/ui.git https://git.example:3000/acme/ui@v2
    """
    assert Redactor().redact(text) == text


def test_values_of_secret_variables_and_env_files_go(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "plain old words")
    monkeypatch.setenv("SHOP_REGION", "northern-europe")
    machine.configure(agents={"mine": {"command": ["mine"], "env": {"MINE_API_KEY": "from-the-config"}}})
    (tmp_path / "api").mkdir()
    (tmp_path / "api/.env").write_bytes(b"\xef\xbb\xbfexport DB_PASS='open sesame'\r\nSECRET=unquotedword # why\r\n")
    (tmp_path / ".env.example").write_text("DB_PASS=fill-this-in\n")
    text = "plain old words, from-the-config, open sesame, unquotedword, northern-europe, fill-this-in"
    assert Redactor.for_machine(machine.home, [tmp_path]).redact(text) == (
        f"{REDACTED}, " * 4 + "northern-europe, fill-this-in"
    )


def test_a_development_password_stays_a_word(machine, tmp_path):
    words = "POSTGRES_PASSWORD=postgres\nSECRET_KEY=development\nDB_NAME=petclinic\nDB_PASS=petclinic\n"
    (tmp_path / ".env").write_text(f"{words}MAIL_PASSWORD=sunshine\nAPI_TOKEN={PASSWORD}\n")
    known = Redactor.for_machine(machine.home, [tmp_path])
    prose = "Use postgres, not sqlite, in development. The petclinic gets sunshine"
    assert known.redact(f"{prose}: {PASSWORD}") == f"{prose}: {REDACTED}"
    assert secret_in(known, b"services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: postgres\n") is None


def test_secrets_are_found_in_all_their_forms_and_their_lookalikes_are_not():
    def is_withheld(case):
        return bool(secret_in(Redactor(), case["text"].encode(), case["path"] or ""))

    def openings(wrong):
        return [case["text"][:12] for case in wrong]

    missed = openings(case for case in cases("secret") if not is_withheld(case))
    touched = openings(case for case in cases("harmless") if is_withheld(case))
    assert missed == ["stripe = Str", "boto3.client"]
    assert len(touched) == 13, touched


@pytest.mark.parametrize("kind", ["secret", "harmless"])
@pytest.mark.parametrize("every", [8, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_every_form_streams_as_it_is_redacted_whole(kind, every):
    chance, whole = random.Random(0), Redactor()
    text = "\n".join(case["text"] for case in list(cases(kind))[::every])
    stream, edges = whole.stream(), [0, *sorted(chance.sample(range(len(text)), len(text) // 25)), len(text)]
    pieces = [stream.feed(text[start:end]) for start, end in itertools.pairwise(edges)]
    assert ("".join(pieces) + stream.flush()).split("\n") == whole.redact(text).split("\n")


@pytest.mark.parametrize(
    ("path", "content", "is_key"),
    [
        ("certs/server.p12", b"\x30\x82\x09\x00\x02\x01\x03\x30", True),
        ("renamed.bin", b"\x30\x82\x04\xa4\x02\x01\x00\x02\x82", True),
        ("android/release.keystore", b"\xfe\xed\xfe\xed", True),
        ("app.db", b"SQLite\0\0" + f"password={PASSWORD}".encode("utf-16-le"), True),
        ("dump.bin", b"\0\1\n" + f"password={PASSWORD}\n".encode(), True),
        ("certs/ca.der", b"\x30\x82\x03\x10\x30\x82", False),
        ("truststore.jks", b"\xfe\xed\xfe\xed", False),
        ("Main.class", b"\xca\xfe\xba\xbe\0", False),
        ("talk.key", b"PK\3\4", False),
    ],
)
def test_a_binary_key_is_known_by_its_name_or_its_format(path, content, is_key):
    assert bool(secret_in(Redactor(), content, path)) == is_key


def test_a_known_value_goes_however_it_is_escaped(home, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", value := 'say "sésame"/now')
    for spelling in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], quote(value, safe="")):
        assert Redactor.for_machine(home).redact(f"use {spelling}") == f"use {REDACTED}"


def test_an_env_file_written_later_is_noticed(machine, tmp_path, monkeypatch):
    monkeypatch.setattr(redactor, "_REREAD_SECONDS", -1)
    long_lived = Redactor.for_machine(machine.home, [tmp_path])
    assert long_lived.redact("open sesame") == "open sesame"
    (tmp_path / ".env").write_text("DB_PASS=open sesame\n")
    assert long_lived.redact("open sesame") == REDACTED


STREAMED = (
    f"Use {TOKENS[0]} or {TOKENS[-1]}. The phrase is open sesame now.\n{KEY_START}\n-----END PRIVATE KEY-----\n"
    + "\n".join(context.format(PASSWORD) for context in WITH_PASSWORD)
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, len(STREAMED)), max_size=60))
def test_where_a_stream_is_cut_makes_no_difference(cuts):
    whole = Redactor(["open sesame"])
    stream, edges = whole.stream(), [0, *sorted(cuts), len(STREAMED)]
    pieces = [stream.feed(STREAMED[edges[index] : edges[index + 1]]) for index in range(len(edges) - 1)]
    assert "".join(pieces) + stream.flush() == whole.redact(STREAMED)


def test_a_stream_holds_back_only_the_unfinished_word():
    stream = Redactor().stream()
    assert [stream.feed("Reading the fi"), stream.feed("le 你好"), stream.flush()] == ["Reading the ", "file 你好", ""]
    assert (
        stream.feed("The user's password lives in `auth.py`, and th") == "The user's password lives in `auth.py`, and "
    )


def test_secrets_are_reported_with_their_lines():
    found = Redactor().secrets_in(f"one\ntwo {github_token()}\n\nDB_PASSWORD={PASSWORD}\n")
    assert [(secret.line, secret.value) for secret in found] == [(2, github_token()), (4, PASSWORD)]
    assert PASSWORD not in repr(found)


def test_a_broken_scanner_stops_publishing_and_makes_logging_cautious(monkeypatch):
    monkeypatch.setattr(scanner, "_scanner", lambda: 1 / 0)
    sha = "ab12" * 10
    assert Redactor().redact(f"use {TOKENS[-1]} at {sha}") == f"use {REDACTED} at {sha}"
    with pytest.raises(ScannerError):
        Redactor().secrets_in("anything")
