"""From a change in a workspace to merged pull requests."""
