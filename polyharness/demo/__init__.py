"""`poly demo`: a small organisation in a folder of its own, and a walk through one change to it."""
