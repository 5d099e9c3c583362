"""A service's failures. They stand apart so that a verdict can be read without loading what runs services."""

from polyharness.base.errors import PolyError


class ServiceError(PolyError):
    def __init__(self, message: str, *, hint: str, said: str, has_ended: bool) -> None:
        super().__init__(message, hint=hint)
        self.said = said
        """The end of its log."""
        self.has_ended = has_ended
        """By itself, as when its code cannot be loaded."""


def not_in_session(service: str, repo: str) -> PolyError:
    hint = f"Add it with `poly add {repo} --read-only`."
    return PolyError(f"The service {service} runs in {repo}, which is not in this session.", hint=hint)
