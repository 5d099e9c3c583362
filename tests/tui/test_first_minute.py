import pytest

from polyharness.cli.main import run
from polyharness.repos.walking import RepoChoices
from polyharness.session.lookup import find_session
from polyharness.supervisor.holding import awaits_approval
from polyharness_tui.screens.first_run import FirstRunScreen, link_in
from polyharness_tui.screens.home import HomeScreen
from polyharness_tui.screens.new_session import NewSessionScreen
from polyharness_tui.screens.session import SessionScreen
from tests.support.org import git
from tests.tui.driver import running

LINK = "https://git.example/acme/sessions.git#0840d9"


@pytest.mark.parametrize(
    "pasted",
    ["{}", " poly resume {}\n", "$ poly resume '{}' --trust", "`poly resume --trust {}`", "Run:\npoly resume {}"],
)
def test_the_line_that_share_shows_is_taken_for_its_link(pasted):
    assert link_in(pasted.format(LINK)) == LINK


def test_a_path_is_completed_to_its_folders_and_repos(org, repos):
    root, choices = org.clones.parent, RepoChoices()
    assert choices.matching(f"{root}/cl") == [f"{root}/clones/"]
    assert choices.matching(f"{root}/clones/") == [f"{root}/clones/ui", f"{root}/clones/web"]
    assert choices.matching(f"{root}/clones/ui@v1") == [f"{root}/clones/ui@v1"]


@pytest.mark.parametrize(("flags", "is_held"), [([], True), (["--no-approval"], False)])
def test_new_with_an_intent_opens_the_app_as_the_form_does(home, org, monkeypatch, flags, is_held):
    opened = []
    monkeypatch.setattr("polyharness.cli.terminal.is_interactive", lambda: True)
    monkeypatch.setattr("polyharness.cli.sessions.new.can_open_app", lambda: True)
    monkeypatch.setattr("polyharness.cli.sessions.new.open_app", lambda local, prompt: opened.append((local, prompt)))
    assert run(["new", "--repo", org.add("ui"), "--intent", "Add a variant", "--no-setup", *flags]) == 0
    ((local, prompt),) = opened
    assert (prompt, awaits_approval(local.state())) == ("Add a variant", is_held)


@pytest.mark.slow
async def test_inside_a_repo_the_welcome_leads_to_a_form_with_it_and_its_neighbours(
    machine, home, org, repos, monkeypatch
):
    monkeypatch.chdir(org.clones)
    async with running(home, FirstRunScreen) as person:
        await person.sees("No coding agent yet", "Index the repos in this folder")
        monkeypatch.chdir(machine.tmp)
        person.app.switch_screen(FirstRunScreen())
        await person.sees("▌ Index an organisation")
        monkeypatch.chdir(org.clones / "ui")
        person.app.switch_screen(FirstRunScreen())
        await person.sees("Start with ui and its neighbours")
        await person.press("enter")
        await person.sees("[x] ui", "you are in it", "it depends on ui")
        person.app.switch_screen(HomeScreen())
        await person.sees("^n offers ui and 1 neighbour: web")


@pytest.mark.slow
async def test_the_repo_that_you_are_in_needs_no_consent_and_a_missing_agent_is_met_first(
    machine, org, repos, monkeypatch
):
    machine.configure(repos={"*": {"setup": f"touch {org.clones}/installed"}})
    monkeypatch.chdir(org.clones / "ui")
    async with running(machine.home, lambda: NewSessionScreen(intent="Go")) as person:
        await person.sees("1 picked", "None installed yet")
        await person.press("ctrl+s")
        await person.sees("No coding agent is installed", "Install Claude Code now")
        await person.press("end", "enter")
        await person.sees("To lead")
    assert list(find_session(machine.home, "go").state().repos) == ["ui"]
    assert (org.clones / "installed").exists()


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_share_with_no_store_sets_one_and_a_long_toast_keeps_its_last_line(local, tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "store.git")
    async with running(local.home, lambda: SessionScreen(local), notifications=True) as person:
        await person.sees("no changes")
        person.app.tell(f"{'word ' * 40}and the very end.")
        await person.sees("end.")
        await person.command("share")
        await person.sees("Where should it go?")
        await person.press("enter")
        await person.sees("The URL of an empty")
        await person.type(f"{tmp_path}/store.git\n")
        await person.agrees_to("Use this store?")
        await person.agrees_to("Share?")
        await person.sees("poly resume ")
    assert git(tmp_path / "store.git", "for-each-ref")
