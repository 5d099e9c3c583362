"""Where sessions are shared."""

from pydantic import Field

from polyharness.config.table import Table


class StoreSettings(Table):
    url: str


class SharingConfig(Table):
    store: str | None = None
    stores: dict[str, StoreSettings] = Field(default_factory=dict)
