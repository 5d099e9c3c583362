"""Small services, and what the API linker makes of them."""

from textwrap import dedent

from polyharness_graph.apis import linker
from polyharness_graph.files import Files
from polyharness_graph.model import Repo
from polyharness_graph.tree import MemoryTree

CART_PROTO = """
syntax = "proto3";
package shop;
// service Retired {}
service CartService { rpc Get(Id) returns (Cart); }
service AdService { rpc List(Id) returns (Ads); }
"""


def files_of(contents, name="repo"):
    return Files(Repo(name), MemoryTree({path: dedent(text) for path, text in contents.items()}))


def collected(repos):
    return {name: linker.collect(files_of(contents, name)) for name, contents in repos.items()}


def found(role, contents):
    return sorted(api.name for api in linker.collect(files_of(contents)) if api.role == role)


def edges(repos):
    return sorted({(edge.consumer, edge.producer, edge.confidence) for edge in linker.link(collected(repos))})


def serving(*paths):
    return {"app.py": "".join(f"@app.get({path!r})\ndef view(): ...\n" for path in paths)}


def calling(*urls):
    return {"client.py": "import requests\n" + "".join(f"requests.get(f{url!r})\n" for url in urls)}
