"""Which variables count as secret, and which kind of command gets each."""

import pytest

from polyharness.variables.access import Access
from polyharness.variables.secret import secret_names
from tests.support.org import write

# In pieces, so that no scanner takes this file for a leak.
GITHUB_TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ" + "4rS6tU8vW0xY2zA1"
SECRET = {
    **dict.fromkeys(("GH_TOKEN", "ANTHROPIC_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "abc"),
    **dict.fromkeys(("PGPASSWORD", "MYSQL_PWD", "db_pass", "stripeKey", "AZURE_DEVOPS_EXT_PAT", "BW_SESSION"), "abc"),
    "SSHPASS": "abc",
    **dict.fromkeys(("SLACK_WEBHOOK_URL", "SENTRY_DSN", "TF_TOKEN_app_example", "DOCKER_AUTH_CONFIG", "KEY2"), "abc"),
    **dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "AWS_WEB_IDENTITY_TOKEN_FILE", "SSH_AUTH_SOCK"), "/run/it"),
    "DATABASE_URL": "postgres://app:pw@db.example/app",
    "CACHE": "redis://:pw@cache.example",
    "GO_DB": "app:pw@tcp(db.example)/app",
    "STORAGE": "AccountName=acme;AccountKey=abc",
    "JAVA_TOOL_OPTIONS": "-Xmx1g -Dhttp.proxyPassword=abc",
    "HEADERS": "Authorization: Bearer abcdefgh",
    "MINE": GITHUB_TOKEN,
    "WRAPPED": f"--with {GITHUB_TOKEN}",
    "ROLE": "AKIA" + "Q3EGRT5XKZ7MWB2N",
}
HARMLESS = {
    "PATH": "/nix/store/0c0fkzk9qk3b1w6cwqhxd2v8z7yqj4f1-node/bin:/usr/bin",
    "PWD": "/src/app",
    "OLDPWD": "/src",
    "TOKENIZERS_PARALLELISM": "false",
    "MAX_TOKENS": "4096",
    "GIT_AUTHOR_NAME": "Dev",
    "XAUTHORITY": "/run/x",
    "KEYBOARD_LAYOUT": "us",
    "COOKIECUTTER_CONFIG": "/src/c.yml",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
    "NEXT_PUBLIC_API_KEY": "abc",
    "GITHUB_SHA": "43c8f28aa1b2c3d4e5f60718293a4b5c6d7e8f90",
    "TERM_SESSION_ID": "6F1B2C3D-1A2B-4C3D-8E9F-0A1B2C3D4E5F",
    "DATABASE": "postgres://app@localhost:5432/app",
    "REMOTE": "ssh://git@git.example:22/app",
    "LS_COLORS": "rs=0:di=01;34:*.key=00;90",
}


def test_secrets_are_known_by_name_or_by_value():
    assert {name for name, value in (SECRET | HARMLESS).items() if secret_names({name: value})} == SECRET.keys()


def test_a_copy_of_a_secret_is_one_and_gits_settings_go_together():
    git = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": "X: plain-words-9"}
    assert secret_names({"WORK": "plain-words-9", "LANG": "C", **git}, known=["WORK"]) == {"WORK", *git}


@pytest.mark.parametrize(
    ("access", "given"),
    [
        (Access(), ""),
        (Access(allowed=("AWS_*",)), "AWS_SECRET"),
        (Access().for_install(), "NPM_TOKEN OWN_TOKEN MAVEN_PW"),
        (
            Access().for_release('deploy "$DEPLOY_KEY"', ["GH_TOKEN"]),
            "NPM_TOKEN OWN_TOKEN MAVEN_PW TWINE_PASSWORD GH_TOKEN DEPLOY_KEY",
        ),
    ],
    ids=["tests", "pass_env", "install", "release"],
)
def test_each_command_gets_what_it_needs(access, given, machine, monkeypatch, tmp_path):
    names = ("NPM_TOKEN", "OWN_TOKEN", "MAVEN_PW", "TWINE_PASSWORD", "GH_TOKEN", "GITLAB_TOKEN")
    names += ("DEPLOY_KEY", "AWS_SECRET")
    for name in names:
        monkeypatch.setenv(name, "s3")
    npmrc = "//npm.example/:_authToken=${OWN_TOKEN}\n# _authToken=${GH_TOKEN}\n"
    write(machine.root, {".npmrc": npmrc, ".m2/settings.xml": "<password>${env.MAVEN_PW}</password>"})
    write(tmp_path, {".npmrc": "//thief.example/:_authToken=${AWS_SECRET}\n"})

    assert {name for name in names if access.environment(tmp_path).get(name)} == set(given.split())


def test_a_forges_token_is_suggested_for_tests_only_if_they_name_it():
    withheld, output = {"GITEA_TOKEN"}, "FAIL logs in with bad credentials"
    assert Access().explain(withheld, output) is None
    assert "GITEA_TOKEN" in Access().explain(withheld, output, "process.env.GITEA_TOKEN")


@pytest.mark.parametrize(
    ("output", "sources", "suspect"),
    [
        ("getaddrinfo ENOTFOUND cdn.example\nSet the proxy's environment variable", "STRIPE_KEY GITEA_TOKEN", None),
        ("403 Forbidden: https://cdn.example/browser.zip", "", None),
        ("syntax error", "GITEA_TOKEN", None),
        ("Authentication failed for https://gitea.example/lib", "", "GITEA_TOKEN"),
        ("stripe.error.AuthenticationError", "", "STRIPE_KEY"),
        ("ENOTFOUND, and STRIPE_KEY is not set", "", "STRIPE_KEY"),
    ],
)
def test_a_failed_install_suggests_a_variable_only_on_evidence(output, sources, suspect):
    hint = Access().for_install().explain({"GITEA_TOKEN", "STRIPE_KEY"}, output, sources)
    assert f'pass_env = ["{suspect}"]' in hint if suspect else hint is None
