"""Agents in their own terminal UI: starting one as the lead, and registering the tools with one for good."""
