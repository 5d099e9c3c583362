"""The `/` menu: poly's own commands, the agent's, and those that the session's repos define."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from polyharness.agents.menus import AgentCommand
from polyharness_tui.widgets.completion import Completion


@dataclass(frozen=True)
class OwnCommand:
    help: str
    action: str
    takes_words: bool = False


OWN = {
    "verify": OwnCommand("Test the change as a whole", "deliver_with('verify')"),
    "pr": OwnCommand("Push, and open or update the pull requests", "deliver_with('propose')"),
    "land": OwnCommand("Merge in dependency order, after showing the plan", "deliver_with('land')"),
    "add": OwnCommand("Add a repo to the session", "add", takes_words=True),
    "fix": OwnCommand("Send each failure to the agent that has to fix it", "deliver_with('fix')"),
    "rewind": OwnCommand("Restore all repos to before a turn", "rewind"),
    "review": OwnCommand("Summary, decisions and the diff", "review"),
    "plan": OwnCommand("Edit or approve the plan", "plan"),
    "model": OwnCommand("Pick this agent's model", "model", takes_words=True),
    "effort": OwnCommand("Pick how hard it thinks", "effort", takes_words=True),
    "mode": OwnCommand("Pick its mode, such as plan mode", "mode", takes_words=True),
    "permissions": OwnCommand("See and withdraw what you have allowed", "permissions"),
    "copy": OwnCommand("Copy the last answer, a code block or a link", "copy"),
    "edit": OwnCommand("Open a file in your editor", "edit_file", takes_words=True),
    "history": OwnCommand("Find an earlier prompt", "history"),
    "switch": OwnCommand("Use another agent here", "switch"),
    "note": OwnCommand("Note a decision", "decide", takes_words=True),
    "share": OwnCommand("Publish the session to the team's store", "share"),
    "stop": OwnCommand("Stop all agents", "stop"),
    "sessions": OwnCommand("Go to the list of sessions", "back"),
    "help": OwnCommand("The keys of this screen", "app.help"),
    "quit": OwnCommand("The agents keep running", "app.quit"),
}
_CLEAR = Completion("/clear", "/clear ", "Restart this agent's conversation from the brief", "poly")


@dataclass(frozen=True)
class SlashMenu:
    agent: str = ""
    commands: Sequence[AgentCommand] = ()
    of_repos: Mapping[str, tuple[str, str]] | None = None
    """For the lead: by `folder:command`, the repo whose agent has it, and its name there."""

    def matching(self, word: str) -> list[Completion]:
        """Those that begin with it, then those that hold it."""
        letters = word[1:].casefold()
        ranks = {one: _rank(one, letters) for one in self._all()}
        return sorted((one for one in ranks if ranks[one] is not None), key=lambda one: ranks[one] or 0)

    def route(self, name: str, repo: str | None) -> tuple[str | None, str]:
        """For a command that is not poly's: whose agent gets it, and under which name."""
        of_repos = self.of_repos or {}
        owners = [place for place in of_repos.values() if place[1] == name]
        if name in of_repos:
            return of_repos[name]
        if len(owners) == 1 and name not in (command.name for command in self.commands):
            return owners[0]
        return repo, name.removeprefix(f"{self.agent}:") if name.removeprefix(f"{self.agent}:") in OWN else name

    def _all(self) -> Iterator[Completion]:
        yield from (Completion(f"/{name}", f"/{name} ", one.help, "poly") for name, one in OWN.items())
        yield _CLEAR
        for name, (repo, _) in (self.of_repos or {}).items():
            yield Completion(f"/{name}", f"/{name} ", f"For the agent of {repo}", "repo")
        for command in self.commands:
            name = f"{self.agent}:{command.name}" if command.name in OWN else command.name
            if name != "clear":  # Codex's skills are named with `$`, and take no slash.
                yield Completion(f"/{name}", f"{'/' * (name[0] != '$')}{name} ", command.description, self.agent)


def _rank(command: Completion, letters: str) -> int | None:
    name = command.label[1:].casefold()
    is_described = len(letters) > 2 and letters in command.help.casefold()
    ways = (name == letters, name.rpartition(":")[2].startswith(letters), letters in name, is_described)
    return ways.index(True) if any(ways) else None
