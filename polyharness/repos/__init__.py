"""Repos as things to find and fetch: their addresses, sources, mirrors and index."""
