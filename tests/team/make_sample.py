"""Writes the sample of what `poly team publish` stores, for the current format.

Run `pytest tests/team/make_sample.py` once when a format is introduced. Released samples never change.
"""

import shutil

from polyharness.stores.editions import FORMAT
from tests.handoff.test_sample_stores import HOST, point_host_at
from tests.support.memory import install_model
from tests.support.org import git, pyproject
from tests.team.publishing import Job, agree
from tests.team.test_sample import SAMPLES

POM = "<project><groupId>acme</groupId><artifactId>{}</artifactId>{}</project>"
GUAVA = "<dependency><groupId>g</groupId><artifactId>guava</artifactId>{}</dependency>"
REPOS = {
    "ui": {
        "README.md": "Buttons, menus and dialogs.",
        "pyproject.toml": pyproject("ui"),
        "app.py": 'import flask\napp = flask.Flask(__name__)\n@app.get("/themes/<id>")\ndef theme(id): ...\n',
        "Dockerfile": "FROM debian:12\n",
        "pom.xml": POM.format(
            "parent",
            "<version>1</version><properties><guava>33.0</guava></properties><dependencyManagement><dependencies>"
            + GUAVA.format("<version>${guava}</version>")
            + "</dependencies></dependencyManagement>",
        ),
    },
    "shop": {
        "CODEOWNERS": "* @acme/web\n",
        "pyproject.toml": pyproject("shop", needs=["ui>=1,<2"]),
        "uv.lock": 'version = 1\n[[package]]\nname = "idna"\nversion = "3.6"\n'
        'source = { registry = "https://registry.example" }\n',
        "client.py": 'import requests\nrequests.get("http://ui/themes/1")\n',
        "Dockerfile": "FROM acme/ui:1\n",
        "package.json": "{",
        "pom.xml": POM.format(
            "shop",
            "<parent><groupId>acme</groupId><artifactId>parent</artifactId><version>1</version></parent>"
            f"<dependencies>{GUAVA.format('')}</dependencies>",
        ),
    },
}
CONFIG = f"""sources = ["{HOST}ui.git", "{HOST}shop.git"]

[repos.ui]
test = "make test"

[[graph.add]]
consumer = "ui"
producer = "shop"
name = "the orders queue"
"""


def test_make_the_sample(org, person):
    folder = SAMPLES / f"format-{FORMAT}"
    folder.mkdir(parents=True)
    for name, files in REPOS.items():
        org.add(name, files)
    store = org.add_empty("sessions")
    author, job = (person(name, f"{HOST}sessions.git") for name in ("author", "job"))
    for one in (author, job):
        point_host_at(one.machine, org.remotes)
    install_model(job.machine)
    author.start(f"{HOST}ui.git", name="button")
    author.note("Blue tests better")
    author.share()
    assert Job(job).publish(CONFIG).vectors
    agree(job)
    shutil.copy(job.home.team_config_file, folder)
    git(store, "bundle", "create", folder / "git.bundle", "--all")
