"""Which of a project's scripts serves it."""

import re
from pathlib import Path

from polyharness.ecosystems.base import Choice
from polyharness.ecosystems.manifests import read_json, table
from polyharness.ecosystems.node.clients import NPM, client_for
from polyharness.ecosystems.node.scripts import scripts_of

_SCRIPTS = ("start", "serve", "dev")
# The others read PORT.
_TAKES_A_FLAG = re.compile(r"\b(vite|ng serve|astro|vue-cli-service serve|webpack[ -](serve|dev-server)|parcel)\b")
_SERVERS = re.compile(r"express|fastify|koa|hono|next|nuxt|react-scripts|@nestjs/core|@hapi/hapi|@apollo/server")


def start_in(folder: Path, *, surely: bool) -> Choice | None:
    scripts, client = scripts_of(folder), client_for(folder)
    if not (name := next((name for name in _SCRIPTS if name in scripts), None)):
        return None
    if surely and not any(map(_SERVERS.fullmatch, table(read_json(folder / "package.json"), "dependencies"))):
        return None
    flag = f'{" --" * (client is NPM)} --port "$PORT"' if _TAKES_A_FLAG.search(scripts[name]) else ""
    return Choice(f"{client.program} run {name}{flag}", "package.json")
