"""Backends and databases, started together for an experiment or for a person."""
