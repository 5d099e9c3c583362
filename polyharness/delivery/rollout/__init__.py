"""One change in many repos."""
