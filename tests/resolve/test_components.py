import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mdm.resolve.components import components

NODES = 25


@given(st.lists(st.tuples(st.integers(0, NODES - 1), st.integers(0, NODES - 1)), max_size=40))
def test_components_and_their_forest_agree_with_networkx(edges):
    root, forest = components(NODES, *np.array(edges, np.int64).reshape(-1, 2).T)
    graph, trees = nx.empty_graph(NODES), nx.empty_graph(NODES, nx.MultiGraph)
    graph.add_edges_from(edges)
    trees.add_edges_from(edges[edge] for edge in forest)
    assert root.tolist() == [min(nx.node_connected_component(graph, node)) for node in range(NODES)]
    assert nx.is_forest(trees)
    assert nx.number_connected_components(trees) == nx.number_connected_components(graph)
