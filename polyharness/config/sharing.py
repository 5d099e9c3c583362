"""Where sessions are shared."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from polyharness.config.parsing import ConfigTable


def _same_from_any_folder(url: str) -> str:
    if not url.strip().startswith(("/", "~")) and ":" not in url:
        raise ValueError(f"{url!r} is not a URL, an absolute path or a name from [stores]")
    return url


class StoreSettings(ConfigTable):
    url: Annotated[str, AfterValidator(_same_from_any_folder)] = Field(
        description="A git URL or path, `s3://bucket/prefix`, or a file that ends in `.poly`."
    )
    share_traces: bool | None = Field(default=None, description="Overrides `share_traces` for this store.")
    public: bool = Field(
        default=False,
        description="Allow this store to be readable by anyone. Without this, poly refuses a public store.",
    )


class SharingConfig(ConfigTable):
    stores: dict[str, StoreSettings] = Field(
        default_factory=dict, description="Extra stores by name, for repos whose work fewer people may read."
    )
    store: str | None = Field(
        default=None,
        description="The default store, for sessions whose repos are not assigned to another: a URL, a path or a "
        "name from `stores`.",
    )
    share_traces: bool = Field(
        default=True, description="Whether agents' traces are shared. Prompts, final answers and snapshots always are."
    )
    auto_share: bool = Field(
        default=True,
        description="Publish sessions in the background, once you have allowed their repos to be shared to the store.",
    )
    auto_share_seconds: float = Field(
        default=60, ge=0, description="The minimum number of seconds between two background publications of a session."
    )

    @field_validator("store")
    @classmethod
    def _a_name_or_a_place(cls, store: str | None, info: ValidationInfo) -> str | None:
        return store if not store or store in info.data.get("stores", {}) else _same_from_any_folder(store)
