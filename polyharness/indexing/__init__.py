"""`poly index`, and finding the repo that a package is built from. It asks package tools, so it is above `repos`."""
