from polyharness.supervisor.following import Audience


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
