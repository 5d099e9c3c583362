"""Taking a session to a store, and to another machine."""
