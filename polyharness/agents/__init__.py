"""Coding agents: which exist, how to talk to them, and what they may do."""
