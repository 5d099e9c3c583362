"""The commands that build and ask the graph."""
