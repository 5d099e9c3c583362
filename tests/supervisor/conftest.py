import pytest

from polyharness.operations.agents_following import Audience
from tests.support.sessions import open_session


@pytest.fixture
def local(machine, org):
    """A session over `api` and `web`."""
    return open_session(machine, org.add("api", {"api.py": "GREETING = 'hi'\n"}), org.add("web", {"web.py": "\n"}))


class Person(Audience):
    """Someone at a terminal, who gives these answers in turn."""

    attended = True

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []
        self.updates = []

    def show(self, update):
        self.updates.append(update)

    def answer(self, request):
        self.requests.append(request)
        return self.answers.pop(0)
