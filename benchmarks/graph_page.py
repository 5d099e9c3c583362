"""The interactive page of 1,000 repos in a real browser: python -m benchmarks.graph_page

It is no test, because Chromium cannot be fetched as a pinned tool.
"""

import os
import shutil
import subprocess
import sys

from benchmarks.measure import median_seconds, report, throwaway_machine
from polyharness_graph.export.diagram import Diagram
from polyharness_graph.export.page import to_html
from tests.graph.export.test_drawings import AWKWARD, selection_of

OPTIONS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OPTIONS += ["--disable-component-update", "--disable-sync", *(["--no-sandbox"] if os.geteuid() == 0 else [])]


def main(browser: str) -> bool:
    with throwaway_machine() as machine:
        for size in (10, 1000):
            selection = selection_of((AWKWARD, "ui"), *((f"r{n}", f"r{n // 2}") for n in range(1, size)))
            (machine.root / f"{size}.html").write_text(to_html(Diagram.of(selection), selection))

        def show(size: int) -> None:
            address = f"file://{machine.root}/{size}.html#ui"
            command = [browser, *OPTIONS, f"--user-data-dir={machine.root / 'profile'}", "--dump-dom", address]
            shown = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
            assert "0 upstreams, 1 downstream" in shown
            assert "&lt;/script&gt;&lt;img src=x&gt;&amp;$x\n</a>" in shown

        small, large = median_seconds(lambda: show(10), lambda: show(1000), runs=3)
    detail = f"{large:.1f} s against {small:.1f} s, with the browser's start"
    return report("Opening the page of 1,000 repos, against that of 10", large / small, "x", detail=detail)


if __name__ == "__main__":
    chromium = shutil.which("chromium")
    sys.exit(not main(chromium) if chromium else "Put chromium on PATH.")
