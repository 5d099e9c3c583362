"""The user's config.toml. Each module here holds the settings of one part of the product."""

from polyharness.config.file import Config, load_config, set_config_value, set_config_values

__all__ = ["Config", "load_config", "set_config_value", "set_config_values"]
