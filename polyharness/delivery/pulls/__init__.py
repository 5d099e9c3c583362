"""From the work in a checkout to a linked pull request."""
