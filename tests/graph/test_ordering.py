"""Waves, cycles and reach, against networkx on seeded random graphs."""

import random

import networkx as nx
import pytest

from polyharness_graph import Graph, ordering
from polyharness_graph.edges import EdgePattern
from polyharness_graph.index import Index
from polyharness_graph.model import Edge, Repo
from polyharness_graph.reading import Reading
from tests.graph.tangles import REPOS, changed


def edge(consumer, producer, scope="runtime"):
    return Edge(consumer, producer, "package", producer, None, None, scope=scope)


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_networkx(seed):
    chance = random.Random(seed)
    for size in [*range(1, 12)] * 8:
        repos = [f"r{number}" for number in range(size)]
        edges = [edge(*chance.choices(repos, k=2), chance.choice(["runtime", "dev"])) for _ in range(size * 3 // 2)]
        graph, flow = Graph(added=edges), nx.DiGraph((one.producer, one.consumer) for one in edges)
        flow.add_nodes_from(repos)
        groups = [sorted(group) for group in nx.strongly_connected_components(flow)]
        inner = [one for one in edges if any({one.consumer, one.producer} <= {*group} for group in groups)]
        firm = nx.DiGraph((one.producer, one.consumer) for one in edges if one.scope != "dev" or one not in inner)
        firm.add_nodes_from(repos)
        condensed = nx.condensation(firm)

        assert graph.cycles(repos) == sorted(group for group in groups if len(group) > 1)
        assert graph.waves(repos) == [
            sorted(repo for group in wave for repo in condensed.nodes[group]["members"])
            for wave in nx.topological_generations(condensed)
        ]
        assert graph.downstreams("r0", transitive=True) == sorted(nx.descendants(flow, "r0"))
        assert graph.upstreams("r0", transitive=True) == sorted(nx.ancestors(flow, "r0"))
        for repo in graph.downstreams("r0", transitive=True):
            assert len(graph.why(repo, "r0")[0].repos) == len(nx.shortest_path(flow, "r0", repo))


@pytest.mark.parametrize("seed", range(3))
def test_arrows_sum_up_the_edges_that_config_leaves(seed):
    chance, index = random.Random(seed), Index()
    for name in REPOS:
        index.put(Reading(Repo(name), [], {}, [], changed(chance)))
    index.link()
    edges = list(index.rows(Edge))
    removed = [EdgePattern(one.consumer, "*", one.name) for one in chance.sample(edges, 5)]
    removed.append(EdgePattern(producer=chance.choice(edges).producer.upper()))
    graph = Graph(index, [edge(*chance.sample(REPOS, 2)) for _ in range(3)], removed)
    expected = [arrow for name in REPOS for arrow in ordering.arrows(graph.edges_to(name))]
    assert graph.arrows_to(REPOS) == expected != Graph(index).arrows_to(REPOS)


def test_a_chain_can_be_deeper_than_the_stack():
    repos = [str(number) for number in range(3000)]
    assert ordering.waves(repos, map(edge, repos[1:], repos)) == [[repo] for repo in repos]
