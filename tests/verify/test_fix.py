import pytest

from polyharness.delivery.fix import fix
from tests.support.delivery import Change
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow


def writing(scene, repo, file, **changes):
    text = scene.kit.files(repo, **scene.specs[repo] | changes)[file]
    return rule({"write": file, "text": text}, "Done.", repo=repo)


def test_a_break_goes_to_the_upstreams_agent_and_every_consumer_is_tested_again(pair, machine):
    pair.add("other", number=10, needs={"lib": "1.0.0"})
    pair.open()
    pair.edit("lib", number=2)
    agent = ScriptedAgent(machine, writing(pair, "lib", "lib/__init__.py", number="2 - 1"))

    result = machine.json("fix", "--approve", "edits", "-s", "work")

    assert (result["state"], result["ending"]) == ("passed", "green")
    assert [one["sent"] for one in result["rounds"]] == [
        [{"repo": "lib", "source": "verify", "title": "upstream_break in app"}]
    ]
    assert not any(one["experiments"][0]["cached"] for one in result["repos"])
    (prompt,) = agent.prompts()
    assert prompt.repo == "lib"
    for evidence in ("Change the button", "Total.test_total", "> AssertionError: 102 != 101", "> +    return 2"):
        assert evidence in prompt.request


def test_consumers_adapt_in_order_and_one_that_is_mended_by_that_is_left_alone(scene, machine):
    scene.add("lib")
    scene.add("mid", number=10, needs={"lib": "1.0.0"}, tests={"total": 11})
    scene.add("app", number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.open()
    scene.edit("lib", number=2)
    scene.declare_breaking("lib")
    agent = ScriptedAgent(machine, writing(scene, "mid", "mid/__init__.py", number=9))
    assert {name: one.owners for name, one in scene.verify().items()} == {"lib": [], "mid": ["mid"], "app": ["mid"]}

    result = fix(scene.local, approve="edits")

    assert result.ending == "green"
    assert [prompt.repo for prompt in agent.prompts()] == ["mid"]
    assert "The change in lib, quoted" in agent.prompts()[0].request


def test_it_stops_at_the_limit_of_rounds(pair, machine):
    pair.open()
    pair.edit("app", number=5)
    agent = ScriptedAgent(machine, rule("I see nothing wrong."))

    done = machine.poly("fix", "--rounds", "2", "-s", "work", code=1)

    assert "Still failing after 2 rounds" in done.stdout
    assert [prompt.repo for prompt in agent.prompts()] == ["app", "app"]


def test_it_stops_when_an_agent_fails(pair, machine):
    pair.open()
    pair.edit("app", number=5)
    ScriptedAgent(machine, rule({"error": "Out of order"}))

    result = fix(pair.local)

    assert (result.state, result.ending, len(result.rounds)) == ("failed", "agent_failed", 1)


def test_no_agent_is_sent_after_a_failure_that_the_session_did_not_cause(pair, machine):
    pair.add("old", tests={"broken": 0})
    pair.push("lib", number=2)
    pair.open()
    pair.edit("lib", {"README.md": "Harmless\n"})
    agent = ScriptedAgent(machine, rule("Done."))

    result = fix(pair.local)

    assert {one.repo: one.verdict for one in result.repos} == {
        "lib": "pass",
        "old": "already_broken",
        "app": "upstream_drift",
    }
    assert (result.state, result.ending, agent.prompts()) == ("failed", "nothing_to_send", [])


def test_failed_checks_and_review_comments_are_sent_as_quoted_text_and_a_comment_only_once(machine, forge):
    change = Change(machine, forge, ui=[])
    machine.configure(repos={"ui": {"setup": "true", "test": "true"}})
    change.edit("ui")
    (pull,) = change.pr().repos
    forge.run("ui", pull.head_sha, {"lint": "failed"}, log="error: the line is too long")
    forge.comment("ui", 1, "Please name it size")
    agent = ScriptedAgent(machine, rule("I see nothing wrong."))

    first = fix(change.local, approve="edits")
    agent.script(rule({"write": "fixed.txt", "text": "x"}, "Done."))
    second = fix(change.local, approve="edits")

    assert (first.state, first.ending) == ("failed", "checks_still_fail")
    assert [sent.source for sent in first.rounds[0].sent] == ["ci", "review"]
    assert "> error: the line is too long" in agent.prompts()[0].request
    assert "> Please name it size" in agent.prompts()[0].request
    assert (second.ending, [sent.source for sent in second.rounds[0].sent]) == ("green", ["ci"])
