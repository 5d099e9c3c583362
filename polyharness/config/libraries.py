"""The libraries of lessons that a person or a team follows."""

from pydantic import Field, field_validator

from polyharness.config.parsing import ConfigTable


class LibrarySettings(ConfigTable):
    url: str = Field(description="The library's git URL, or its absolute path.")
    pin: str | None = Field(
        default=None,
        description="Pin the library to this full commit id. The lessons at that commit are accepted, and later ones "
        "are not offered.",
    )

    @field_validator("url")
    @classmethod
    def _the_same_from_any_folder(cls, url: str) -> str:
        if not url.startswith("/") and ":" not in url:
            raise ValueError(f"{url!r} is not a URL or an absolute path")
        return url

    @field_validator("pin")
    @classmethod
    def _cannot_move(cls, pin: str | None) -> str | None:
        if pin is not None and (len(pin) not in (40, 64) or pin.lower().strip("0123456789abcdef")):
            raise ValueError("it must be a full commit id, since a branch or a tag can be moved")
        return pin and pin.lower()


class LibrariesConfig(ConfigTable):
    libraries: dict[str, LibrarySettings] = Field(
        default_factory=dict, description="Libraries of lessons, by name. `poly lesson subscribe` adds one."
    )
