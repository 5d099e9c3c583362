"""What has been installed and linked in a checkout. It is kept in that checkout's git directory."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polyharness.base.files import write_atomically
from polyharness.ecosystems.base import Installed, Proof
from polyharness.ecosystems.borrowing import private_folder


class SetupState(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1] = 1
    installed: bool = False
    unlinked: bool = False
    """The person asked for the released upstreams."""
    links: list[Proof] = Field(default_factory=list)
    environments: list[Installed] = Field(default_factory=list)
    manifests: dict[str, str] = Field(default_factory=dict)
    trees: dict[str, str] = Field(default_factory=dict)
    """Of each upstream, when it was last linked."""
    marks: dict[str, list[str]] = Field(default_factory=dict)
    """For each upstream, files that exist for as long as its link does."""


def read_state(checkout: Path) -> SetupState:
    try:
        return SetupState.model_validate_json(_file(checkout).read_bytes())
    except (FileNotFoundError, ValidationError):
        return SetupState()


def write_state(checkout: Path, state: SetupState) -> None:
    write_atomically(_file(checkout), state.model_dump_json())


def setup_log(checkout: Path) -> Path:
    return private_folder(checkout) / "setup.log"


def _file(checkout: Path) -> Path:
    return private_folder(checkout) / "setup.json"
