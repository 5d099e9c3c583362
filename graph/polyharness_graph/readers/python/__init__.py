"""Python's many manifests."""
