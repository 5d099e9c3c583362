"""What a user asks for. The CLI, the MCP server and the TUI all call these functions."""
