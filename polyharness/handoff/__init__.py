"""Checkpoints of a session, and its way to a store and back."""
