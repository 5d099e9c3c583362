"""Installing a checkout's dependencies, with the session's upstreams linked in."""
