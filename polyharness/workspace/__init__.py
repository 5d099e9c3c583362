"""A session's checkouts on one machine."""
