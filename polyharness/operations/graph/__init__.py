"""Building the graph and asking it."""
