"""A made-up organisation of any size: five ecosystems, lockfiles, workflows, and services that call each other."""

import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DIRECT, LOCKED = 25, 300
"""Outside packages that each repo asks for, and that its lockfile holds."""

_IN_USE = 2000
_SOURCE_FILES = 20
_ROUTES, _RESOURCES = 20, 100

Needs = dict[str, str]


def build_organisation(folder: Path, size: int, *, checked_out: bool = False) -> list[Path]:
    """Repo N uses up to three earlier repos of its ecosystem, so `acme-0` reaches a fifth of them all."""
    folder.mkdir(parents=True)
    with ThreadPoolExecutor(4) as pool:
        return list(
            pool.map(lambda number: _commit(folder / f"acme-{number}", files_of(number), checked_out), range(size))
        )


def upstreams_of(number: int, chance: random.Random | None = None) -> list[int]:
    earlier = range(number % len(_ECOSYSTEMS), number, len(_ECOSYSTEMS))
    return (chance or random.Random(number)).sample(earlier, min(3, len(earlier)))


def files_of(number: int) -> dict[str, str]:
    chance = random.Random(number)
    name = f"acme-{number}"
    own = {f"acme-{other}": "1.0.0" for other in upstreams_of(number, chance)}
    outside = [
        (f"lib{other}", f"{other % 7 + 1}.{chance.randrange(9)}.0") for other in chance.sample(range(_IN_USE), LOCKED)
    ]
    manifests, suffix, start, handler = _ECOSYSTEMS[number % len(_ECOSYSTEMS)]
    return {
        **manifests(name, own | dict(outside[:DIRECT]), own | dict(outside)),
        **{
            f"src/part{part}.{suffix}": f"\n{'' if suffix == 'py' else '// '}# Part {part}\n" * 60
            for part in range(_SOURCE_FILES)
        },
        f"src/server.{suffix}": _server(start, handler, name, next(iter(own), name), chance),
        ".github/CODEOWNERS": f"* @acme/team-{number % 40}\n",
        ".github/workflows/ci.yml": "on: push\njobs:\n  test:\n    steps:\n      - uses: actions/checkout@v4\n",
        "Dockerfile": "FROM debian:12\n",
    }


def _npm(name: str, direct: Needs, locked: Needs) -> dict[str, str]:
    manifest = {"name": name, "version": "1.0.0", "dependencies": {key: f"^{value}" for key, value in direct.items()}}
    packages = {
        f"node_modules/{key}": {"version": value, "resolved": _archive(key, value), "integrity": f"sha512-{'A' * 86}=="}
        for key, value in locked.items()
    }
    lock = {"name": name, "lockfileVersion": 3, "packages": {"": manifest, **packages}}
    return {"package.json": json.dumps(manifest, indent=2), "package-lock.json": json.dumps(lock, indent=2)}


def _python(name: str, direct: Needs, locked: Needs) -> dict[str, str]:
    needs = json.dumps([f"{key}>={value}" for key, value in direct.items()], indent=4)
    entries = (
        f'[[package]]\nname = "{key}"\nversion = "{value}"\nsource = {{ registry = "https://registry.example" }}\n'
        f'sdist = {{ url = "{_archive(key, value)}", hash = "sha256:{"0" * 64}", size = 1000 }}\n'
        for key, value in locked.items()
    )
    return {
        "pyproject.toml": f'[project]\nname = "{name}"\nversion = "1.0.0"\ndependencies = {needs}\n',
        "uv.lock": "\n".join(("version = 1\n", *entries)),
    }


def _go(name: str, direct: Needs, locked: Needs) -> dict[str, str]:
    lines = (
        f"\tgit.example/{key} v1{value[1:]}{'' if key in direct else ' // indirect'}\n"
        for key, value in list(locked.items())[:100]
    )
    return {"go.mod": f"module git.example/{name}\n\ngo 1.22\n\nrequire (\n{''.join(lines)})\n"}


def _cargo(name: str, direct: Needs, locked: Needs) -> dict[str, str]:
    package = f'name = "{name}"\nversion = "1.0.0"\n'
    needs = "".join(f'{key} = "{value}"\n' for key, value in direct.items())
    entries = (
        f'[[package]]\nname = "{key}"\nversion = "{value}"\n'
        f'source = "registry+https://registry.example"\nchecksum = "{"0" * 64}"\n'
        for key, value in locked.items()
    )
    own = f"[[package]]\n{package}dependencies = {json.dumps(list(direct))}\n"
    return {
        "Cargo.toml": f"[package]\n{package}\n[dependencies]\n{needs}",
        "Cargo.lock": "\n".join(("version = 3\n", own, *entries)),
    }


def _maven(name: str, direct: Needs, locked: Needs) -> dict[str, str]:
    def coordinates(artifact: str, version: str) -> str:
        return f"<groupId>example</groupId>\n<artifactId>{artifact}</artifactId>\n<version>{version}</version>\n"

    needs = "".join(f"<dependency>\n{coordinates(key, value)}</dependency>\n" for key, value in direct.items())
    return {"pom.xml": f"<project>\n{coordinates(name, '1.0.0')}<dependencies>\n{needs}</dependencies>\n</project>\n"}


def _server(start: str, handler: str, name: str, other: str, chance: random.Random) -> str:
    """Each route calls one of another service. Most paths are shared by many services, as they are in practice."""
    paths = [f"/{name}/items", *(f"/v1/things{number}" for number in chance.sample(range(_RESOURCES), _ROUTES - 1))]
    return start + "".join(
        handler.replace("PATH", path).replace("URL", f"http://{other}{path.replace(name, other)}") for path in paths
    )


_EXPRESS = (
    'const app = require("express")();\n',
    'app.get("PATH/:id", async (request, reply) => reply.json(await fetch(`URL/${request.params.id}`)));\n',
)
_FLASK = (
    "import flask, requests\napp = flask.Flask(__name__)\n",
    '@app.get("PATH/<id>")\ndef item(id):\n    return requests.get(f"URL/{id}").json()\n',
)
_NET_HTTP = (
    'package main\nimport "net/http"\n',
    'func init() { http.HandleFunc("GET PATH/{id}", item); http.Get("URL/1") }\n',
)
_ECOSYSTEMS = (
    (_npm, "js", *_EXPRESS),
    (_python, "py", *_FLASK),
    (_go, "go", *_NET_HTTP),
    (_cargo, "rs", "", ""),
    (_maven, "java", "", ""),
)


def _archive(name: str, version: str) -> str:
    return f"https://registry.example/{name}/{name}-{version}.tgz"


def _commit(path: Path, files: dict[str, str], checked_out: bool) -> Path:
    entries = "".join(f"M 644 inline {name}\ndata {len(text.encode())}\n{text}\n" for name, text in files.items())
    stream = f"commit refs/heads/main\ncommitter dev <dev@git.example> 0 +0000\ndata 5\nStart\n{entries}"
    subprocess.run(["git", "init", "--quiet", "--template=", "--initial-branch=main", path], check=True)
    subprocess.run(
        ["git", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"], input=stream.encode(), cwd=path, check=True
    )
    if checked_out:
        subprocess.run(["git", "reset", "--quiet", "--hard"], cwd=path, check=True)
    return path
