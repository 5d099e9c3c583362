"""How slow work tells its caller what it is doing, without printing."""


class Progress:
    """Ignores everything. The CLI and the TUI pass their own. Any thread may call it."""

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        """What is happening now. The next step replaces it."""

    def item(self, item: object, state: str) -> None:
        """One part of the current step, mostly a repo, is `queued`, `running`, `done` or `failed`. `str` names it."""

    def notice(self, text: str) -> None:
        """Something that the person should still see when the work has ended."""


SILENT = Progress()
