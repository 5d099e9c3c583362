"""Pull requests, the vector, experiments and verdicts."""
