import pytest

pytestmark = pytest.mark.slow


def test_from_a_folder_of_repos_to_who_must_move(machine, org):
    assert "poly index" in machine.json("affected", "ui", code=1)["error"]["hint"]
    org.add("ui")
    org.add("module-one", needs=["ui>=1,<2"])
    org.add("module-two", needs=["ui>=1"])
    org.add("platform", needs=["module-one", "module-two"])
    org.add("broken", {"pyproject.toml": "[project]\nname = \x1b[2J"})
    (org.remotes / "list.txt").write_bytes("# All of them\r\n.\r\n".encode("utf-16"))

    indexed = machine.poly("index", "--from", org.remotes / "list.txt").stdout
    assert indexed.startswith("Indexed 5 repos (5 read), 4 edges.\n1 problem; the rest is indexed:\n")
    assert machine.poly("affected", "ui@2.0.0").stdout == (
        "ui 2.0.0, from ui\n"
        "\nNeeds a bump\n  module-one  >=1,<2  pyproject.toml:4\n"
        "\nAllows it\n  module-two  >=1  pyproject.toml:4\n"
        "\nDepends on it through other repos\n  platform  via ui → module-one\n"
        "\nWaves\n  1  module-one, module-two\n  2  platform\n"
        "\n1 problem may make this answer incomplete:\n  broken  pyproject.toml:2  not valid TOML: Invalid value\n"
        "\nIndexed just now.\n"
    )

    assert "Already past it\n  module-one" in machine.poly("affected", "ui@0.9").stdout

    answer = machine.json("affected", "ui==2.0.0")
    assert (answer["package"], answer["version"], answer["indirect"]) == ("ui", "2.0.0", [])
    assert (
        answer["direct"][0].items()
        >= {
            "repo": "module-one",
            "manifest": "pyproject.toml",
            "line": 4,
            "ecosystem": "pypi",
            "range": ">=1,<2",
            "locked": [],
            "verdict": "excludes",
            "in_use": False,
        }.items()
    )
    assert "module-one → ui  ui  pypi  pyproject.toml:4" in machine.poly("why", "ui", "module-one").stdout
    assert [repo["name"] for repo in machine.json("repos", "--upstream-of", "module-one")["repos"]] == ["ui"]
    assert "Did you mean platform?" in machine.poly("why", "ui", "platfrom", code=1).stderr
    assert "not a version" in machine.poly("affected", "ui@newest", code=2).stderr


def test_a_question_about_one_release_points_to_those_who_only_lock_an_older_one(machine, org):
    lock = 'version = 1\n[[package]]\nname = "idna"\nversion = "3.6.0"\nsource = { registry = "https://py.example" }\n'
    org.add("app", {"uv.lock": lock})
    machine.poly("index", org.url("app"))
    said = machine.poly("affected", "idna@3.7.0").stdout
    assert "No indexed repo uses that version." in said
    assert "`poly affected 'idna@<3.7.0'`" in said
    assert "Only in a lockfile\n  app" in machine.poly("affected", "idna@<3.7.0").stdout


def test_a_sibling_in_a_workspace_is_not_listed_as_uncertain(machine, org):
    sibling = '[project]\nname = "cli"\ndependencies = ["core"]\n[tool.uv.sources]\ncore = {workspace = true}\n'
    org.add("mono", {"core/pyproject.toml": '[project]\nname = "core"\n', "cli/pyproject.toml": sibling})
    machine.poly("index", org.url("mono"))
    assert "In its own repo\n  mono  any  cli/pyproject.toml:3" in machine.poly("affected", "core@2.0.0").stdout
