from tests.support.stores import bucket, coworker, seaweed, store_url  # noqa: F401 - fixtures
