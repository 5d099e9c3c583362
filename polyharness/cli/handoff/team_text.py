"""How old the team's graph is, and where its config stands."""

import time
from typing import TYPE_CHECKING

from polyharness.base.text import age, plural
from polyharness.cli.output import say
from polyharness.repos.published.copy import STALE_SECONDS

if TYPE_CHECKING:
    from polyharness.team.graph import TeamGraph

_CONFIG_NEWS = {
    "offered": "Your team shares a config. None of it counts until you run `poly team accept`.",
    "changed": "The team's config has changed. What you accepted stays in force until you run `poly team accept`.",
    "withdrawn": "The store has no team config now. What you accepted stays in force until you run `poly team drop`.",
}


def show_graph(graph: "TeamGraph", before: str) -> None:
    seconds = time.time() - graph.indexed_at.timestamp()
    warning = " Is the job that publishes it still running?" if seconds > STALE_SECONDS else ""
    say(f"{before}a graph of {plural(graph.repos, 'repo')}, indexed {age(seconds)}.", (warning, "yellow"))


def show_config_news(state: str | None) -> None:
    if news := _CONFIG_NEWS.get(state or ""):
        say((news, "yellow"))
