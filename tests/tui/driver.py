"""A person at the app: they press keys, and read what is on the screen."""

import asyncio
import os
import re
import time
from contextlib import asynccontextmanager
from pathlib import Path

from textual.events import Click, Key, MouseDown, MouseUp

from polyharness_tui.app import PolyApp
from polyharness_tui.widgets.request import READING_SECONDS

_SNAPSHOTS = Path(__file__).with_name("snapshots")
# Read before a test's machine replaces the environment.
_UPDATES_SNAPSHOTS = bool(os.environ.get("UPDATE_SNAPSHOTS"))


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips) + "\n"

    @property
    def messages(self):
        return "\n".join(note.message for note in self.app._notifications)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """At once, as a fast typist or a terminal's buffer would."""
        for character in text:
            self.app.post_message(key_event(character))
        await self.pilot.pause()

    async def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"it never happened:\n{self.text}\n{self.messages}"
            assert self.app.crash is None, repr(self.app.crash)
            await asyncio.sleep(0.1)
        return value

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))
        await self.pilot.pause(0)  # A screen is drawn a moment before it has given the focus to a widget.

    async def command(self, words):
        """The palette's first command for these words."""
        await self.press("ctrl+p")
        await self.sees("─ Commands ─")
        await self.type(f"{words}\n")

    async def agrees_to(self, question):
        await self.sees(question)
        await self.press("y")

    async def answers(self, request, key):
        """After the moment that it takes to read it."""
        await self.sees(request, " asks")
        await asyncio.sleep(READING_SECONDS)
        await self.press(key)

    async def is_told(self, text):
        await self.until(lambda: text in self.messages)

    async def click(self, text):
        """Where it is at that very moment. The pilot's own click pauses first, and by then a row may have moved."""
        await self.sees(text)
        await self.pilot.pause()
        lines = (await self.until(lambda: text in (shown := self.text) and shown)).split("\n")
        y, x = next((y, line.index(text)) for y, line in enumerate(lines) if text in line)
        for kind in (MouseDown, MouseUp, Click):
            self.app.screen._forward_event(kind(None, x, y, 0, 0, 1, False, False, False, x, y))
        await self.pilot.pause()

    async def looks_like(self, name):
        """`UPDATE_SNAPSHOTS=1 pytest tests/tui` writes the files anew."""
        file = _SNAPSHOTS / f"{name}.txt"
        if _UPDATES_SNAPSHOTS:
            await asyncio.sleep(2)
            file.write_text(_steady(self.text), encoding="utf-8")
        await self.until(lambda: _steady(self.text) == file.read_text(encoding="utf-8"))


def key_event(character):
    from textual.keys import _character_to_key

    return Key("enter", "\r") if character == "\n" else Key(_character_to_key(character), character)


def _steady(text):
    return re.sub(r"\b\d\d:\d\d\b", "12:00", text)


@asynccontextmanager
async def running(home, first_screen, size=(80, 24), *, notifications=False):
    app = PolyApp(home, first_screen)
    async with app.run_test(size=size, notifications=notifications) as pilot:
        yield Driver(app, pilot)
    log = home.cache / "tui-error.log"
    assert not log.exists(), log.read_text()
