from polyharness.forges.pacing import Clock


class SimulatedClock(Clock):
    """Sleeping takes no time. `on_sleep` lets the world move on meanwhile."""

    def __init__(self, on_sleep=lambda: None):
        self.start = self.time = 1_800_000_000.0
        self.sleeps = []
        self.on_sleep = on_sleep

    @property
    def elapsed(self):
        return self.time - self.start

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.time += seconds
        self.on_sleep()
