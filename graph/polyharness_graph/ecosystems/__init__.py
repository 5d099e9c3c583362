"""One folder for each ecosystem: its rules for names and versions, and the readers of its manifests."""
