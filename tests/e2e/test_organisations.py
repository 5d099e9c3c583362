import pytest

from tests.support.forges import FakeGitHub, FakeGitLab
from tests.support.org import git


@pytest.mark.slow
@pytest.mark.parametrize("fake", [FakeGitHub, FakeGitLab])
def test_an_organisation_is_indexed_and_followed(machine, tmp_path, fake):
    def names():
        return [repo["name"] for repo in machine.json("graph")["repos"]]

    with fake(tmp_path / "forge") as forge:
        forge.sign_in(machine)
        for number in range(100):  # A whole page comes before the repos that count.
            forge.list_repo(f"acme/retired-{number}", archived=True)
        forge.add("ui")
        forge.add("forms", needs=["ui<2"])
        group = "acme/web" if fake is FakeGitLab else "acme"
        for path, facts in {"acme/ui-fork": {"fork_of": forge.repo("ui")}, f"{group}/site": {}}.items():
            git(
                tmp_path,
                "clone",
                "--quiet",
                "--bare",
                forge.repo("forms").folder,
                forge.list_repo(path, **facts).folder,
            )

        machine.poly("index", f"{forge.kind}:{forge.host}/acme")
        assert machine.json("affected", "ui@2.0")["waves"] == [["acme/forms", f"{group}/site"]]

        del forge.repos["acme/forms"]
        assert machine.json("index", "--forks")["removed"] == ["acme/forms"]
        assert names() == sorted(["acme/ui", "acme/ui-fork", f"{group}/site"])

        machine.env["FORGE_TOKEN"] = "expired"
        assert "FORGE_TOKEN" in machine.poly("index", code=1).stderr
        assert len(names()) == 3
