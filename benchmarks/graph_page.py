"""The graph's page in the `chromium` on your PATH: python -m benchmarks.graph_page

Each generated repo uses 3 others and 30 of 5,000 outside packages, and its lockfile holds 300 more. A time runs from
the start of loading the file to the first frame after the view is drawn, in a browser that is already running.
"""

import random
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.measure import median_seconds, report
from polyharness_graph import Graph
from polyharness_graph.export.page import to_html
from tests.graph.export.test_page import npm
from tests.graph.trees import graph_of
from tests.support.browser import chromium

VIEWS = {"all repos": "", "the most used repo": "#r0", "the most used package": "#?package=p0", "a search": "#?q=p"}


def organisation(size: int) -> Graph:
    chance, repos = random.Random(0), {}
    for number in range(size):
        outside = ["p0", *(f"p{one}" for one in chance.sample(range(1, 5000), 329))]
        inside = [f"r{int(number * chance.random() ** 3)}" for _ in range(3)] if number else [f"r{size - 1}"]
        locked = {name: f"1.{chance.randrange(8)}.0" for name in outside}
        repos[f"r{number}"] = npm(f"r{number}", dict.fromkeys([*inside, *outside[:30]], "^1.0.0"), locked=locked)
    return graph_of(**repos)


def main(folder: Path) -> None:
    for size in (25, 1000):
        graph = organisation(size)
        start = time.process_time()
        written = (folder / f"{size}.html").write_text(to_html(graph))
        detail = f"written in {time.process_time() - start:.1f} s of CPU time"
        report(f"The page of {size:,} repos", written / 1e6, " MB", detail=detail)
    with chromium(folder) as browser:
        page = browser.new_page()

        def show(size: int, address: str) -> None:
            page.goto("about:blank")
            page.goto((folder / f"{size}.html").as_uri() + address)
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            assert page.locator("main a").count() > 10

        for view, address in VIEWS.items():
            small, large = median_seconds(partial(show, 25, address), partial(show, 1000, address))
            detail = f"{large:.2f} s against {small:.2f} s"
            report(f"Opening {view} at 1,000 repos, against 25", large / small, "x", detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="poly-benchmark-") as scratch:
        main(Path(scratch))
