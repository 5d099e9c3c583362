"""Where sessions are shared."""

from pydantic import Field

from polyharness.config.table import Table


class StoreSettings(Table):
    url: str = Field(description="A git URL or path, `s3://bucket/prefix`, or a file that ends in `.poly`.")
    share_traces: bool | None = Field(default=None, description="Overrides `share_traces` for this store.")


class SharingConfig(Table):
    store: str | None = Field(
        default=None,
        description="The store of sessions whose repos are tied to no other: a URL, a path or a name from `stores`.",
    )
    stores: dict[str, StoreSettings] = Field(
        default_factory=dict, description="Further stores by name, for narrower audiences."
    )
    share_traces: bool = Field(
        default=True, description="Whether agents' traces are shared. Prompts, final answers and snapshots always are."
    )
    auto_share: bool = Field(default=True, description="Publish sessions in the background, without `poly share`.")
    auto_share_seconds: float = Field(
        default=60, ge=0, description="The shortest time between two background publications of one session."
    )
