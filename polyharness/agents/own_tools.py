"""The tools that poly's MCP server gives an agent, as far as permissions need to know them."""

SERVER = "poly"

UNASKED_TOOLS = (
    *("find_repos", "affected", "why", "start_session", "add_repo", "show_session", "set_plan", "set_summary", "note"),
    *("reference_session", "read_trace", "delegate", "wait", "send_message", "stop_agent", "link", "open_prs"),
    *("ci_status", "ci_log", "search_sessions", "blame", "add_lesson", "rate_lesson"),
)
"""They need no permission. Those that reach beyond the session ask the person themselves."""

# `verify` runs tests, which the agent may have just written.
OWN_TOOLS = (*UNASKED_TOOLS, "verify")
