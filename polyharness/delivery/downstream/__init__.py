"""`poly ci downstream`: in an upstream's CI job, its consumers tested against the checkout."""
