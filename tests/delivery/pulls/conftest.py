from tests.support.forges import forge  # noqa: F401
