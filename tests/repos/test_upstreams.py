"""Real pip, looking in a folder of wheels, and scripts in place of the other tools."""

import sys
import zipfile

import pytest

from polyharness.base.errors import PolyError
from polyharness.indexing.api import index
from polyharness.indexing.package_source import find_package_source
from polyharness.repos.team_graph import load_graph
from tests.support.org import git, pyproject


@pytest.fixture
def publish(machine, org, tmp_path, monkeypatch):
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    (machine.bin / "pip").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m pip "$@"\n')
    (machine.bin / "pip").chmod(0o755)
    git(machine.root, "config", "--global", f"url.file://{org.remotes}/.insteadOf", "https://git.example/oss/")

    def publish(name, link):
        with zipfile.ZipFile(wheels / f"{name}-1.2-py3-none-any.whl", "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\nProject-URL: {link}\n"
            wheel.writestr(f"{name}-1.2.dist-info/METADATA", metadata)
            wheel.writestr(
                f"{name}-1.2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )

    return publish


@pytest.mark.slow
def test_upstreams_are_indexed_where_metadata_names_a_repo(home, org, publish):
    org.add("web", needs=["deeper"])
    publish("web", "Source, https://git.example/oss/web")
    publish("sly", f"Source, {org.add('secret')}")
    app = org.add("app", needs=["web", "sly", "unpublished"])

    result = index(home, [app], upstreams=True)
    assert (result.repos, result.failed) == (2, [])
    assert load_graph(home).upstreams("app") == ["oss/web"]
    assert index(home, upstreams=False).removed == ["oss/web"]


@pytest.mark.slow
def test_a_package_leads_to_its_repo_at_the_locked_version(home, org, publish):
    publish("web", "Repository, https://git.example/oss/web")
    publish("closed", "Documentation, https://docs.example/closed")
    lock = '[[package]]\nname = "web"\nversion = "1.2"\n'
    org.add("app", {"pyproject.toml": pyproject("app", needs=["web", "closed", "ui==0.3"]), "uv.lock": lock})
    org.add("ui")
    index(home, [str(org.remotes)])

    web = find_package_source(home, "web")
    assert (web.url, web.version) == ("https://git.example/oss/web", "1.2")
    assert {"v1.2", "1.2", "web@1.2"} <= {*web.revisions}
    ui = find_package_source(home, "ui")
    assert (ui.url, ui.version) == (org.url("ui"), "0.3")
    assert find_package_source(home, "unheard-of") is None
    with pytest.raises(PolyError, match="names no source repo"):
        find_package_source(home, "closed")


POM = "<project><scm><connection>scm:git:https://git.example/oss/web</connection></scm></project>"


@pytest.mark.parametrize(
    ("purl", "program", "script"),
    [
        ("npm/web", "npm", """echo '{"repository": {"url": "git+https://git.example/oss/web"}}'"""),
        ("cargo/web", "cargo", "echo 'repository: https://git.example/oss/web'"),
        ("golang/go.example/web", "go", """echo '{"Origin": {"URL": "https://git.example/oss/web"}}'"""),
        ("maven/acme/web", "mvn", f"mkdir 0 && echo '{POM}' > 0/web.pom"),
    ],
)
def test_each_tool_is_asked_with_no_secret_but_a_registrys(home, org, machine, monkeypatch, purl, program, script):
    index(home, [org.add("app")])
    monkeypatch.setenv("NPM_TOKEN", "for-the-registry")
    monkeypatch.setenv("DEPLOY_TOKEN", "for-nobody")
    tool = machine.bin / program
    tool.unlink(missing_ok=True)
    tool.write_text("#!/bin/sh\necho 'error: it is down' >&2; exit 1\n")
    tool.chmod(0o755)
    with pytest.raises(PolyError, match="failed: error: it is down"):
        find_package_source(home, f"pkg:{purl}@1.2.0")

    tool.write_text(f'#!/bin/sh\n[ "$NPM_TOKEN" ] && [ -z "$DEPLOY_TOKEN" ] && {script}\n')
    assert find_package_source(home, f"pkg:{purl}@1.2.0").url == "https://git.example/oss/web"
