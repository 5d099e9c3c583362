"""The limits of a rollout."""

from pydantic import ByteSize, Field, NonNegativeInt, PositiveInt

from polyharness.config.parsing import ConfigTable


class RolloutSettings(ConfigTable):
    canaries: NonNegativeInt = Field(default=3, description="How many repos are changed first, for your approval.")
    max_open: PositiveInt = Field(
        default=50, description="How many of a rollout's pull requests may be open or in preparation at once."
    )
    max_repairs: NonNegativeInt = Field(
        default=4,
        description="How many times `--watch` asks an agent to repair one pull request before leaving it to you.",
    )
    max_disk: ByteSize = Field(
        default="20GB",
        validate_default=True,
        gt=0,
        description="The maximum disk space for a rollout's checkouts.",
    )


class RolloutConfig(ConfigTable):
    rollout: RolloutSettings = Field(
        default_factory=RolloutSettings, description="Defaults for `poly rollout`, whose flags override them."
    )
