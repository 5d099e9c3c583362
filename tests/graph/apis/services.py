"""Small services, and what the API linker makes of them."""

from textwrap import dedent

from polyharness_graph import Graph
from polyharness_graph.apis import linker
from polyharness_graph.files import Files
from polyharness_graph.model import SERVICE_KINDS, Repo
from polyharness_graph.tree import MemoryTree

CART_PROTO = """
syntax = "proto3";
package shop;
// service Retired {}
service CartService { rpc Get(Id) returns (Cart); }
service AdService { rpc List(Id) returns (Ads); }
"""


def tree_of(contents):
    return MemoryTree({path: dedent(text) for path, text in contents.items()})


def files_of(contents):
    return Files(Repo("repo"), tree_of(contents))


def graph_of(repos):
    return Graph.of({name: tree_of(contents) for name, contents in repos.items()})


def found(role, contents):
    return sorted(
        api.name for api in linker.collect(files_of(contents)) if api.role == role and api.protocol != "service"
    )


def edges(repos):
    return sorted(
        {(edge.consumer, edge.producer, edge.confidence) for edge in graph_of(repos).edges if edge.kind == "api"}
    )


def serving(*paths):
    return {"app.py": "".join(f"@app.get({path!r})\ndef view(): ...\n" for path in paths)}


def calling(*urls):
    return {"client.py": "import requests\n" + "".join(f"requests.get(f{url!r})\n" for url in urls)}


def links(repos):
    """Each edge between services, as `consumer > producer: name`."""
    found = (edge for edge in graph_of(repos).edges if edge.kind in SERVICE_KINDS)
    return sorted({f"{edge.consumer} > {edge.producer}: {edge.name}" for edge in found})
