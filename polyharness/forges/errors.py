from polyharness.base.errors import PolyError


class ForgeError(PolyError):
    """`status` is the HTTP status, if there was an answer. A `passing` failure may mend itself."""

    def __init__(self, message: str, *, hint: str, status: int | None = None, passing: bool = False) -> None:
        super().__init__(message, hint=hint)
        self.status = status
        self.passing = passing
