import pytest

from polyharness.machine.first_run import is_first_run
from polyharness.session.lookup import local_session
from polyharness.session.writing import add_note
from polyharness_tui.screens.first_run import FirstRunScreen
from polyharness_tui.screens.home import HomeScreen
from tests.support.org import git, write
from tests.support.sessions import open_session
from tests.tui.driver import running

pytestmark = pytest.mark.slow


async def test_the_first_run_indexes_a_folder_of_repos(home, org, repos, monkeypatch):
    monkeypatch.chdir(org.clones)
    assert is_first_run(home)
    async with running(home, FirstRunScreen) as person:
        await person.sees("Index the repos in this folder", "Index an organisation", "demo")
        await person.press("enter")
        await person.is_told("Indexed 2 repos with 1 dependency.")
        await person.sees("No sessions yet")
    assert not is_first_run(home)


async def test_a_source_that_does_not_exist_is_explained_and_can_be_mended(home, org, repos, monkeypatch):
    monkeypatch.chdir(org.remotes.parent)
    async with running(home, FirstRunScreen) as person:
        await person.press("down", "enter")
        await person.sees("What should be indexed?")
        await person.type("./remote\n")
        await person.until(lambda: not person.app.running_jobs and "remote" in str(person.app.screen.body.content))
        await person.type("s\n")
        await person.is_told("Indexed 2 repos")


async def test_the_first_run_indexes_an_organisation_on_a_forge(home, forge):
    forge.add("ui")
    forge.add("web", needs=["ui"])
    async with running(home, FirstRunScreen) as person:
        await person.click("Index an organisation")
        await person.press("enter")
        await person.sees("What should be indexed?")
        await person.type(f"github:{forge.host}/acme\n")
        await person.is_told("Indexed 2 repos with 1 dependency.")


async def test_typing_narrows_the_list_and_enter_opens_the_session(machine, home, repos):
    open_session(machine, repos[0], name="checkout", intent="Pay with [bold]one[/bold] click")
    open_session(machine, repos[1], name="variants")
    async with running(home, HomeScreen) as person:
        await person.sees("2 sessions", "checkout", "variants", "dev", "just now")
        await person.type("web cli")
        await person.sees("1 found", "Pay with [bold]one[/bold] click")
        await person.press("enter")
        await person.sees("poly / checkout", "To lead")
        await person.press("ctrl+s")
        await person.sees("2 sessions")


async def test_the_search_reaches_what_only_memory_knows(machine, home, local):
    add_note(local, "Retries use exponential backoff with jitter", "decision")
    async with running(home, HomeScreen) as person:
        await person.sees("1 session")
        await person.type("exponential backoff jitter")
        await person.sees("1 found", "Found: ", "Retries use exponential backoff")


async def test_a_coworkers_session_is_restored_but_not_run_without_consent(machine, new_machine, home, repos, tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "store.git")
    bob = new_machine("bob")
    for one in (machine, bob):
        one.configure(store=str(tmp_path / "store.git"), repos={"*": {"setup": f"touch {tmp_path}/ran"}})
    theirs = bob.json("new", "variants", "--repo", repos[1], "--no-setup", "--no-launch")
    write(theirs["path"], {"ui/button.py": "unfinished\n"})
    bob.poly("review", "-s", "variants", "--mark", "ui")
    bob.poly("share", "-s", "variants")

    async with running(home, HomeScreen) as person:
        await person.sees("shared", "variants", "bob")
        await person.press("enter")
        await person.sees("Run someone else's code?")
        await person.press("enter", "n")
        await person.sees("To lead")
        await person.press("ctrl+r")
        await person.sees("every file is reviewed")
        assert not (tmp_path / "ran").exists()

        await person.press("escape")
        await person.type("Go on\n")
        await person.sees("Run someone else's code?")
        await person.press("y")
        await person.sees("No coding agent is installed")

    assert (local_session(home, theirs["id"]).workspace / "ui/button.py").read_text() == "unfinished\n"
    assert (tmp_path / "ran").exists()


async def test_help_the_palette_and_the_theme(home, local):
    async with running(home, HomeScreen) as person:
        await person.type("?")
        await person.sees("Your sessions and the team's", "Start a change across repos")
        await person.press("escape")
        await person.type("why?")
        await person.sees("│ why?")
        await person.click("Commands")
        await person.sees("Who depends on what", "^g")
        await person.type("theme")
        await person.until(lambda: "light and dark" in person.text and "Who depends" not in person.text)
        await person.press("enter")
        await person.until(lambda: not person.app.current_theme.dark)
    async with running(home, HomeScreen) as person:
        assert not person.app.current_theme.dark
