"""Who serves and who calls each HTTP, gRPC and GraphQL API."""
