"""The limits of a rollout."""

from pydantic import ByteSize, Field, NonNegativeInt, PositiveInt

from polyharness.config.parsing import ConfigTable


class RolloutSettings(ConfigTable):
    canaries: NonNegativeInt = Field(default=3, description="How many repos go first, and wait for approval.")
    max_open: PositiveInt = Field(
        default=50, description="How many of a rollout's pull requests are open, or on their way, at once."
    )
    max_repairs: NonNegativeInt = Field(
        default=4, description="How many times `--watch` gives one pull request to its agent before it needs a person."
    )
    max_disk: ByteSize = Field(
        default="20GB",
        validate_default=True,
        gt=0,
        description="The most that a rollout's checkouts may take.",
    )


class RolloutConfig(ConfigTable):
    rollout: RolloutSettings = Field(
        default_factory=RolloutSettings, description="Defaults for `poly rollout`, whose flags override them."
    )
