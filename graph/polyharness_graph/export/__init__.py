"""The graph as a tree, as DOT, as Mermaid and as a page."""
