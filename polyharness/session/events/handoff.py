"""Checkpoints, stores and references between sessions."""
