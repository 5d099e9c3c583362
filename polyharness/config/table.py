from pydantic import BaseModel, ConfigDict


class ConfigTable(BaseModel):
    """A table in config.toml. An unknown key is an error, since it is usually a typo."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
