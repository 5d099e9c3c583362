"""Finding a package's release, and moving a consumer to it. Nothing here knows of sessions or forges."""
