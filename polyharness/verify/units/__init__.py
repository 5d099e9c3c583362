"""The unit of work: one repo's whole verdict as plain data, for a machine that has no session."""
