"""Prompting, following and steering a session's agents."""
