"""Rolling one change out over many repos."""
