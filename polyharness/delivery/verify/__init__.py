"""Live links, and the experiments that find who is at fault when a consumer fails."""
