"""Set-up, links and verdicts."""
