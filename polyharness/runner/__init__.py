"""Running a repo's code."""
