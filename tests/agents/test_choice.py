import json
import shutil

import pytest

from polyharness.agents.catalogue import NotInstalledError, find_agent
from polyharness.agents.choice import NoAgentChosenError, agent_for
from polyharness.agents.records import agents_folder, read_records
from polyharness.base.errors import PolyError
from polyharness.supervisor.address import SupervisorAddress
from polyharness.supervisor.prompting import launch, run_prompt, switch_agent
from tests.support.sessions import open_session


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("api"), org.add("web"))


def install(machine, *programs):
    for program in programs:
        machine.install(shutil.which("true"), program)


def line_up(local):
    agents = (agent_for(local.home, local.state(), read_records(local), repo) for repo in (None, "api", "web"))
    return [f"{agent.name}/{agent.model}" if agent.model else agent.name for agent in agents]


def test_config_changes_only_the_settings_that_it_names(machine):
    machine.configure(agents={"claude": {"env": {"A": "1"}}, "gemini": {"command": ["my-gemini"]}})

    claude, gemini = (find_agent(machine.home, name) for name in ("claude", "gemini"))

    assert (claude.command, claude.env, claude.mode) == (["claude-agent-acp"], {"A": "1"}, "default")
    assert "[agents.gemini]" in NotInstalledError(gemini).hint


def test_the_only_installed_agent_is_used_and_among_several_the_person_must_choose(machine, local):
    with pytest.raises(PolyError, match="No agent is installed") as failure:
        launch(local)
    assert "npm install --global opencode-ai" in failure.value.hint

    install(machine, "codex-acp")
    assert launch(local).agent == "codex"

    install(machine, "gemini")
    with pytest.raises(NoAgentChosenError, match="codex, gemini"):
        launch(local)


def test_agents_and_models_mix_by_repo_and_the_most_specific_choice_wins(machine, local):
    install(machine, "claude-agent-acp", "codex-acp", "gemini")
    machine.configure(default_agent="claude", repos={"api": {"model": "haiku"}, "web": {"agent": "gemini"}})
    assert line_up(local) == ["claude", "claude/haiku", "gemini"]

    switch_agent(local, "codex", lead=True)
    assert line_up(local) == ["codex", "claude/haiku", "gemini"]

    switch_agent(local, "claude", model="opus", repos=["web"])
    assert line_up(local) == ["codex", "claude/haiku", "claude/opus"]

    switch_agent(local, "codex")
    assert line_up(local) == ["codex", "codex", "gemini"], "a model is not passed to an agent it was not meant for"


@pytest.mark.parametrize(
    ("options", "message", "hint"),
    [
        ({"agent": "claud"}, "no agent claud", "Did you mean claude?"),
        ({"agent": "codex"}, "no program codex-acp", "`npm install --global @agentclientprotocol/codex-acp@"),
        ({"repos": ["wbe"]}, "no repo wbe", "web"),
        ({"repos": ["web"], "each": True}, "cannot be used together", "--each"),
        ({"budget": "lots"}, "not a budget", "2.50"),
        ({"prompt": " \n"}, "empty", "poly run"),
    ],
)
def test_a_bad_request_changes_and_starts_nothing(machine, local, options, message, hint):
    install(machine, "gemini")
    before = local.state().events

    with pytest.raises(PolyError, match=message) as failure:
        run_prompt(local, **{"prompt": "Go", "budget": "5"} | options)

    assert hint in failure.value.hint
    assert (local.state().events, read_records(local).choices, SupervisorAddress.of(local)) == (before, {}, None)


def test_an_agent_without_a_command_and_damaged_records_are_explained(machine, local):
    machine.configure(agents={"mine": {"model": "large"}})
    with pytest.raises(PolyError, match=r"mine in config\.toml has no command"):
        launch(local)

    agents_folder(local).mkdir(exist_ok=True)
    (agents_folder(local) / "records.json").write_text('{"format": 2}')
    with pytest.raises(PolyError, match="a newer poly"):
        launch(local)


def test_opencodes_defaults_go_before_the_persons_own_inline_settings(home):
    opencode, name = find_agent(home, "opencode"), "OPENCODE_CONFIG_CONTENT"

    merged = json.loads(opencode.environment({name: '{"model": "m", "permission": {"bash": "deny"},}'})[name])

    assert merged["model"] == "m"
    assert list(merged["permission"].items()) == [("edit*", "ask"), ("bash*", "ask"), ("bash", "deny")]
    for left_alone in ('{"permission": "deny"}', "not JSON"):
        assert opencode.environment({name: left_alone})[name] == left_alone
