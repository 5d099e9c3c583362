"""What a team keeps in its store besides sessions: the graph, the search vectors and one config."""
