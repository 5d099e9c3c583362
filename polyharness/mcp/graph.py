"""How the repos fit together."""

from polyharness.mcp.tool import Tool

TOOLS: list[Tool] = []
