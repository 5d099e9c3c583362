"""The graph that a scheduled job publishes: its format, this machine's copy, and its place beside the index."""
