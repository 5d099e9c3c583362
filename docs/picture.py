"""Draws docs/pictures/: the app on the demo's session, just after `poly verify` has found who is at fault."""

import asyncio
import os
import re
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from polyharness.demo.stage import Stage
from polyharness.demo.story import SESSION, Scene, play, scenes
from polyharness.session.lookup import find_session
from polyharness_tui.app import PolyApp
from polyharness_tui.screens.session import SessionScreen


async def draw(stage: Stage, height: int, *steps: tuple[str, str]) -> str:
    """Each step is the keys to press, and the text to wait for."""
    local = find_session(stage.home("you"), SESSION)
    app = PolyApp(local.home, lambda: SessionScreen(local))
    async with app.run_test(size=(116, height)) as pilot, asyncio.timeout(120):
        for keys, text in (("", "✗ tests"), *steps):
            await pilot.press(*keys.split())
            while text not in app.export_screenshot(simplify=True).replace("&#160;", " "):
                await pilot.pause(0.2)
        return app.export_screenshot(title="poly", simplify=True)


def shrink(picture: str) -> str:
    # The reader's own monospace font will do, so the picture fetches nothing.
    picture = re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", picture, flags=re.DOTALL)
    picture = re.sub(r'<clipPath id="[\w-]+-line-\d+">.*?</clipPath>\s*', "", picture, flags=re.DOTALL)
    picture = re.sub(r' clip-path="url\(#[\w-]+-line-\d+\)"|<text[^>]*>(?:\s|&#160;)*</text>', "", picture)
    picture = picture.replace(' shape-rendering="crispEdges"', "").replace("&#160;", "\N{NO-BREAK SPACE}")
    picture = picture.replace("<style>", "<style>g rect { shape-rendering: crispEdges }")
    return re.sub(r" +\n", "\n", re.sub(r"terminal-\d+-", "t-", picture))


def main(target: Path) -> None:
    pictures = {}
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage.build(Path(folder), None)
        os.environ.update(stage.environment("you"))
        try:
            for scene in takewhile(lambda scene: scene.arguments[0] != "fix", scenes(stage)):
                assert play(stage, scene, capture=True).exit_code in scene.exit_codes, scene.command
            pictures["review"] = asyncio.run(draw(stage, 18, ("ctrl+r", "module_one"), ("n n", "escape(variant)")))
            pictures["deliver"] = asyncio.run(draw(stage, 18, ("ctrl+d", "upstream"), ("down", "paying")))
            asking = play(stage, Scene("you", ("fix", "--approve", "ask", "-s", SESSION)), capture=True)
            assert asking.exit_code == 8, "no agent is waiting for an answer"
            pictures["session"] = asyncio.run(draw(stage, 32, ("", "asking"), ("ctrl+n", "y allow")))
        finally:
            play(stage, Scene("you", ("stop", "-s", SESSION)), capture=True)
    for name, picture in pictures.items():
        assert Path(folder).name not in picture, f"{name} shows a path of this machine"
        (target / f"{name}.svg").write_text(shrink(picture), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("pictures"))
