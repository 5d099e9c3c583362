"""Search and lessons."""

from pydantic import Field

from polyharness.config.parsing import ConfigTable


class SearchSettings(ConfigTable):
    semantic: bool = Field(default=True, description="Match by meaning too, if the `semantic` extra is installed.")
    model_folder: str | None = Field(
        default=None, description="A folder with a copy of the embedding model, for machines that cannot download it."
    )
    fetch_minutes: float = Field(
        default=15,
        ge=0,
        description="How many minutes may pass before a search fetches from the store again. With 0, only `poly "
        "sync` fetches.",
    )
    agents_see_all: bool = Field(
        default=False,
        description="Let agents search private imports and other stores without asking you in each session.",
    )
    min_strength: float = Field(
        default=0.4,
        ge=0,
        le=1,
        description="With the embedding model: the score that the best match needs for any result to be shown, "
        "scaled to 1,000 documents.",
    )
    min_coverage: float = Field(
        default=0.35,
        ge=0,
        le=1,
        description="Without the embedding model: the fraction of the query that the best match must contain.",
    )


class LessonSettings(ConfigTable):
    enabled: bool = Field(default=True, description="Give lessons to agents.")
    per_brief: int = Field(default=3, ge=1, description="The maximum number of lessons in an agent's brief.")
    offers_without_help: int = Field(
        default=8,
        ge=0,
        description="Stop offering a lesson after this many sessions in which it never helped. 0 means no limit.",
    )


class MemoryConfig(ConfigTable):
    search: SearchSettings = Field(default_factory=SearchSettings, description="How past work is found.")
    lessons: LessonSettings = Field(default_factory=LessonSettings, description="Which lessons agents are given.")
