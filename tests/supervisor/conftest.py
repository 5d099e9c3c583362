import pytest

from tests.support.sessions import open_session


@pytest.fixture
def local(machine, org):
    """A session over `api` and `web`."""
    return open_session(machine, org.add("api", {"api.py": "GREETING = 'hi'\n"}), org.add("web", {"web.py": "\n"}))
