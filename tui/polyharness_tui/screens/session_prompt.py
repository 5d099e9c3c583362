"""Writing to an agent: menus, the shell, the editor, images, drafts and earlier prompts."""

import asyncio
import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from textual import on
from textual.timer import Timer

from polyharness.agents.images import SUFFIXES, mark_for
from polyharness.agents.menus import command_in
from polyharness.base.errors import PolyError
from polyharness.base.job import Job
from polyharness.base.text import decode, shorten
from polyharness.session.local import LocalSession
from polyharness.supervisor import steering
from polyharness.supervisor.drafts import read_drafts, save_drafts, save_image
from polyharness.supervisor.mentions import FileFinder
from polyharness_tui import desktop
from polyharness_tui.screens.page import PaletteCommand, flow, loader
from polyharness_tui.screens.session_commands import SessionCommands
from polyharness_tui.screens.slash import OWN, SlashMenu
from polyharness_tui.widgets.completion import Completion, CompletionMenu
from polyharness_tui.widgets.entries import ShellRan
from polyharness_tui.widgets.prompt import PromptEditor
from polyharness_tui.work import StoppedError, in_thread

_SAVE_SECONDS = 0.5
_FRESH_SECONDS = 5
_MOST_PROMPTS = 500


class SessionPrompt(SessionCommands):
    def __init__(self, local: LocalSession, prompt: str) -> None:
        super().__init__(local)
        self.drafts = read_drafts(local)
        self.menu = CompletionMenu(self._complete)
        draft = self.drafts.text if prompt in self.drafts.text else f"{self.drafts.text}\n{prompt}".lstrip()
        self.prompt = PromptEditor(id="prompt", title="To lead", placeholder=PromptEditor.HOW)
        self.prompt.menu = self.menu
        self.prompt.fill(draft)
        self.shell_runs: dict[str | None, list[ShellRan]] = {}
        self.shell_job: Job | None = None
        self._unsent_output: dict[str | None, list[str]] = {}
        self._slash: dict[str | None, SlashMenu] = {}
        self._files: FileFinder | None = None
        self._read_at: dict[object, float] = {}
        self._sending = asyncio.Lock()
        self._saving: Timer | None = None

    def show_shell_runs(self) -> None:
        raise NotImplementedError

    def has_output_for(self, repo: str | None) -> bool:
        return bool(self._unsent_output.get(repo))

    @on(PromptEditor.Changed, "#prompt")
    def _keep_draft(self) -> None:
        self.drafts.text = self.prompt.whole_text
        self._saving = self._saving or self.set_timer(_SAVE_SECONDS, self._save_later)

    async def _save_later(self) -> None:
        self._saving = None
        self.run_worker(self.poly.guarded(lambda: in_thread(save_drafts, self.local, self.drafts)))

    def on_unmount(self) -> None:
        self.drafts.text = self.prompt.whole_text
        with suppress(OSError):
            if self.drafts != read_drafts(self.local):
                save_drafts(self.local, self.drafts)

    def _complete(self, word: str) -> Sequence[Completion] | str:
        if word.startswith("/"):
            if self._is_due(self.repo):
                self._read_commands(self.repo)
            return self._slash.get(self.repo, SlashMenu()).matching(word)
        if self._is_due(FileFinder) and (word == "@" or not self._files):
            self._read_files()
        if not (files := self._files):
            return "Reading the repos…"
        folder = (
            self.local.checkout(self.session.repos[self.repo])
            if self.repo and self.session
            else self.local.require_workspace()
        )
        return [Completion(path, _mention(files, path, folder)) for path in files.find(word[1:])]

    def _is_due(self, what: object) -> bool:
        if is_due := time.monotonic() - self._read_at.get(what, -_FRESH_SECONDS) >= _FRESH_SECONDS:
            self._read_at[what] = time.monotonic()
        return is_due

    @loader
    async def _read_files(self) -> None:
        self._files = await in_thread(FileFinder.of, self.local)
        self.menu.list_again()

    @loader
    async def _read_commands(self, repo: str | None) -> None:
        """Where the agent cannot start, poly's own commands still work, and sending a prompt says what is wrong."""
        with suppress(PolyError):
            agent = (await in_thread(steering.agent_in, self.local, repo)).name
            of_repos = await in_thread(steering.repo_commands, self.local) if repo is None else {}
            known = self._slash.get(repo, SlashMenu())
            self._slash[repo] = SlashMenu(agent, known.commands if known.agent == agent else (), of_repos)
            commands = (await in_thread(steering.menus_of, self.local, repo)).commands
            self._slash[repo] = SlashMenu(agent, commands or (), of_repos)
            if self._slash[repo] != known:
                self.menu.list_again(keep_place=True)

    async def submit(self, repo: str | None, text: str) -> bool:
        """Whether it was taken."""
        if text.startswith("!"):
            return await self._run_shell(repo, text[1:].strip())
        if name := command_in(text):
            words = text[len(name) + 1 :].strip()
            if own := OWN.get(name):
                if words and not own.takes_words:
                    raise PolyError(f"/{name} takes no arguments.", hint="The `/` menu has the agent's own commands.")
                await self.app.run_action((("", own.action, (words,)) if words else own.action), self)
                return True
            if repo not in self._slash and repo is None:
                self._slash[repo] = SlashMenu(of_repos=await in_thread(steering.repo_commands, self.local))
            repo, name = self._slash.get(repo, SlashMenu()).route(name, repo)
            text = f"/{name} {words}".strip()
        async with self._sending:  # Or a second message could overtake the first.
            if not await self.ready_to_prompt(repo):
                return False
            output = [] if name else self._unsent_output.get(repo, [])
            await in_thread(steering.send, self.local, repo, "\n\n".join([text, *output]))
            output.clear()
        return True

    async def _run_shell(self, repo: str | None, command: str) -> bool:
        from polyharness.supervisor.own_shell import open_shell, run_in_shell

        if not command:
            self.poly.on_the_terminal(lambda: open_shell(self.local, repo))
            return True
        if self.shell_job:
            raise PolyError("Your last command is still running.", hint="Esc stops it.")
        runs, job = self.shell_runs.setdefault(repo, []), Job()
        runs.append(run := ShellRan(kind="shell", command=command, time=time.time_ns() // 1000))
        self.shell_job, ending = job, {"status": "cancelled", "output": ""}
        self.show_shell_runs()
        try:
            with suppress(StoppedError):
                done = await in_thread(job.doing(run_in_shell), self.local, repo, command)
                ending = {"status": "failed" if done.status else "completed", "output": done.text}
                self._unsent_output.setdefault(repo, []).append(done.for_agent())
        finally:
            runs[-1], self.shell_job = run.model_copy(update=ending), None
            self.show_shell_runs()
        return True

    def drop_output(self) -> None:
        self._unsent_output.pop(self.repo, None)

    def action_editor(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "prompt.md")
            file.write_text(self.prompt.whole_text, encoding="utf-8")
            self.poly.on_the_terminal(lambda: desktop.edit(file))
            self.prompt.fill(decode(file.read_bytes()).rstrip())

    def action_edit_file(self, name: str = "") -> None:
        from polyharness.supervisor.own_shell import folder_of

        if not name:
            self.prompt.fill("/edit @")
            return
        file = folder_of(self.local, self.repo) / name.removeprefix("@").strip('"')
        self.poly.on_the_terminal(lambda: desktop.edit(file))

    @flow
    async def action_paste_image(self) -> None:
        file = await in_thread(lambda: save_image(self.local, desktop.clipboard_image()))
        self.prompt.insert_collapsed(f"{mark_for(file)} ")

    @flow
    async def action_history(self) -> None:
        from polyharness_tui.screens.palette import Palette

        def read() -> list[PaletteCommand]:
            found = dict.fromkeys(reversed(self.drafts.earlier), "")
            for name, text in islice(steering.prompts_on_this_machine(self.local), _MOST_PROMPTS):
                found.setdefault(text, name)
            return [PaletteCommand(shorten(text, 400), "", text, name) for text, name in found.items()]

        if text := await self.app.push_screen_wait(Palette(await in_thread(read), "Earlier prompts", "Use")):
            self.prompt.fill(f"{self.prompt.whole_text}\n{text}".lstrip())


def _mention(files: FileFinder, path: str, folder: Path) -> str:
    if path.lower().endswith(SUFFIXES):
        return f"{mark_for(files.file(path))} "
    name = files.seen_from(path, folder)
    return f'@"{name}" ' if re.search(r"\s", name) else f"@{name} "
