"""The operations, as tools for agents. Each module here lists its own in `TOOLS`."""
