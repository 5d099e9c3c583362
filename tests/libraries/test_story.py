"""One organisation works something out, and another is spared the trouble."""

import pytest

from tests.support.gitea import GiteaOrg
from tests.support.libraries import Library
from tests.support.org import Org, write
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow

LESSON = "Version 2 of ui renamed each old_ function to new_"
CORRECTION = "Version 2 of ui renamed each old_ function to new_, and made it async"
TEST = 'if grep -q old_ app.js; then echo "TypeError: $(cut -d"(" -f1 app.js) is not a function"; exit 1; fi\n'
MEND = {"write": "app.js", "text": "ui.new_render();\n"}


def break_a_repo(machine, org, name, call):
    machine.configure(repos={"*": {"setup": "true", "test": "sh test.sh"}})
    url = org.add(name, {"app.js": "ui.render();\n", "test.sh": TEST})
    write(machine.json("new", "work", "--repo", url, "--no-launch", "--no-setup")["repos"][0]["path"], {"app.js": call})


def tell_the_story(first, second, tmp_path, url, merge):
    """`merge` is what the library's keepers do with a proposal."""
    break_a_repo(first, Org(tmp_path / "first"), "pay-web", "ui.old_render();\n")
    ScriptedAgent(first, rule(MEND, f"Mended.\nLesson: {LESSON}, as pay-web found"))
    assert "left the lesson" in first.poly("fix", "--approve", "edits", "-s", "work").stderr
    [learnt] = first.json("lesson list")["lessons"]
    proposed = first.json("lesson publish", learnt["id"], "--to", url, "--yes")
    assert (f"{LESSON}, as \\<repo> found" in proposed["text"], "pay-web" in proposed["text"]) == (True, False)
    merge(proposed)

    break_a_repo(second, Org(tmp_path / "second"), "shop", "widgets.old_render();\n")
    agent = ScriptedAgent(second, rule(MEND, "Mended.", when="Fix this"), rule("Noted."))
    assert second.json("lesson subscribe", url)["waiting"] == 1
    assert LESSON not in second.poly("verify", "-s", "work", code=1).stdout
    [accepted] = second.json("lesson accept", "--yes")["accepted"]
    assert LESSON in second.poly("verify", "-s", "work", code=1).stdout
    second.poly("fix", "--approve", "edits", "-s", "work")
    [asked] = agent.prompts()
    assert (asked.context.count(LESSON), LESSON in asked.request) == (1, False)
    assert "> From the outside library " in asked.context

    first.poly("lesson", "correct", learnt["id"], CORRECTION)
    merge(first.json("lesson publish", learnt["id"], "--to", url, "--yes"))
    assert second.json("sync")["libraries"][0]["waiting"] == 1
    second.poly("lesson", "accept", "--yes")
    for _ in range(2):
        second.poly("run", "--repo", "shop", "Go on", "-s", "work")
    assert [CORRECTION in prompt.context for prompt in agent.prompts()] == [False, True, False]
    stats = second.json("stats")
    [cost], [library] = stats["lessons"], stats["libraries"]
    assert (cost["id"], cost["offered"], cost["held"], cost["corrected"]) == (accepted["id"], 2, 1, 1)
    assert library["tokens"] == cost["tokens"] == stats["tokens"]["lessons"] > 0


def test_a_lesson_crosses_organisations_on_plain_git(machine, new_machine, org, tmp_path):
    library = Library(org)
    tell_the_story(machine, new_machine("bob"), tmp_path, library.url, lambda sent: library.merge(sent["branch"]))


@pytest.mark.exhaustive
def test_a_lesson_crosses_organisations_on_gitea(machine, new_machine, gitea: GiteaOrg, tmp_path):
    gitea.public.add("lessons")
    url = gitea.add("lessons", {"library.toml": "format = 1\n"})
    first, second = new_machine("ana"), new_machine("bob")
    outsider = gitea.sign_in(first, member=False)

    def merge(sent):
        assert sent["fork"] == f"{outsider}/lessons"
        gitea.merge("lessons", sent["pull_request"].rpartition("/")[2])

    tell_the_story(first, second, tmp_path, url, merge)

    gitea.sign_in(second)
    [lesson] = second.json("lesson list")["lessons"]
    second.poly("lesson", "confirm", lesson["id"])
    sent, again = (second.json("lesson publish", lesson["id"], "--yes") for _ in range(2))
    assert (sent["kind"], sent["fork"], sent["pull_request"]) == ("confirmation", None, again["pull_request"])
