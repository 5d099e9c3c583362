"""Search and lessons."""

from pydantic import Field

from polyharness.config.parsing import ConfigTable


class SearchSettings(ConfigTable):
    semantic: bool = Field(default=True, description="Match by meaning too, if the `semantic` extra is installed.")
    model_folder: str | None = Field(
        default=None, description="A copy of the embedding model, for machines that cannot download it."
    )
    fetch_minutes: float = Field(
        default=15, ge=0, description="How old memory's copy of a store may be. 0 leaves fetching to `poly sync`."
    )
    agents_see_all: bool = Field(
        default=False, description="Let agents search private imports and other stores without asking each session."
    )
    min_strength: float = Field(
        default=0.4, ge=0, le=1, description="With the model: how good the best match must be, among 1,000 documents."
    )
    min_coverage: float = Field(
        default=0.35, ge=0, le=1, description="Without the model: how much of the query the best match must contain."
    )


class LessonSettings(ConfigTable):
    enabled: bool = Field(default=True, description="Let lessons reach agents.")
    per_brief: int = Field(default=3, ge=1, description="The most lessons that one brief holds.")
    offers_without_help: int = Field(
        default=8,
        ge=0,
        description="A lesson that never helped in this many sessions is not offered again. 0 is no limit.",
    )


class MemoryConfig(ConfigTable):
    search: SearchSettings = Field(default_factory=SearchSettings, description="How past work is found.")
    lessons: LessonSettings = Field(default_factory=LessonSettings, description="Which lessons agents are given.")
