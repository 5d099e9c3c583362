"""Draws docs/session.svg: the app on the demo's session, just after `poly verify` has found who is at fault."""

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


async def draw(stage: Stage) -> str:
    local = find_session(stage.home("you"), SESSION)
    app = PolyApp(local.home, lambda: SessionScreen(local))
    async with app.run_test(size=(116, 32)) as pilot, asyncio.timeout(120):

        async def shown(text: str) -> None:
            while text not in app.export_screenshot(simplify=True).replace("&#160;", " "):
                await pilot.pause(0.2)

        await shown("✗ tests")
        await pilot.press("ctrl+n")
        await shown("y allow")
        return app.export_screenshot(title="poly", simplify=True)


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage.build(Path(folder), None)
        os.environ.update(stage.environment("you"))
        try:
            for scene in takewhile(lambda scene: scene.arguments[0] != "fix", scenes(stage)):
                assert play(stage, scene, capture=True).exit_code in scene.exit_codes, scene.command
            asking = play(stage, Scene("you", ("fix", "--approve", "ask", "-s", SESSION)), capture=True)
            assert asking.exit_code == 8, "no agent is waiting for an answer"
            picture = asyncio.run(draw(stage))
        finally:
            play(stage, Scene("you", ("stop", "-s", SESSION)), capture=True)
    assert Path(folder).name not in picture, "the picture shows a path of this machine"
    # The reader's own monospace font will do, so the picture fetches nothing.
    picture = re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", picture, flags=re.DOTALL)
    target.write_text(re.sub(r" +\n", "\n", picture), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("session.svg"))
