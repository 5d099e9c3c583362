"""GitLab, where a pull request is a merge request."""
