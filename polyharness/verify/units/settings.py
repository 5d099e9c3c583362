"""Which of config's settings go to a worker. Its secrets, its files and its sandbox are its own config's business."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from polyharness.base.errors import PolyError
from polyharness.base.text import listed
from polyharness.config import Config
from polyharness.config.file import machine_settings
from polyharness.config.repos import RepoSettings
from polyharness.config.services import ServiceSettings
from polyharness.redaction import Redactor
from polyharness.verify.units.model import SentSettings

_OF_A_PROJECT = {"setup", "build", "types", "test", "link", "link_proof", "junit", "env", "timeout"}
_TRAVELLING = _OF_A_PROJECT | {"needs", "projects"}
_Keys = tuple[str, ...]


def travelling(settings: RepoSettings) -> dict[str, Any]:
    values = settings.model_dump(include=_TRAVELLING, exclude_unset=True)
    for folder, project in values.get("projects", {}).items():
        values["projects"][folder] = {key: value for key, value in project.items() if key in _OF_A_PROJECT}
    return values


def settings_to_send(settings: RepoSettings, redactor: Redactor, *, is_installed: bool) -> SentSettings:
    """A repo that is only linked gets no copied files."""
    values = travelling(settings)
    kept = [keys for keys, value in _leaves(values) if _is_secret(keys, value, redactor)]
    for keys in kept:
        del _table(values, keys[:-1])[keys[-1]]
    kept += [("copy",)] if settings.copy_files and is_installed else []
    requires = machine_settings(settings).sandbox == "required"
    return SentSettings(
        values=values, kept=list(map(list, kept)), pass_env=settings.pass_env, requires_sandbox=requires
    )


def service_to_send(service: ServiceSettings, redactor: Redactor) -> dict[str, Any] | None:
    values = service.model_dump(exclude_unset=True)
    return None if any(_is_secret(keys, value, redactor) for keys, value in _leaves(values)) else values


def settings_here(repo: str, sent: SentSettings, own: RepoSettings) -> RepoSettings:
    """The worker's own `env` wins, since it knows where its tools are."""
    values, owns = sent.model_dump()["values"], own.model_dump(exclude_unset=True, by_alias=True)
    for *above, key in sent.kept:
        if key not in (table := _table(owns, tuple(above))):
            raise _stayed_behind(f"`{'.'.join([*above, key])}` of {repo}", has_secret=key != "copy")
        _table(values, tuple(above))[key] = table[key]
    try:
        theirs = RepoSettings.model_validate(values)
    except ValidationError as error:
        raise PolyError(f"The settings of {repo} cannot be used: {error.errors()[0]['msg']}.") from error
    return own.model_copy(update={key: getattr(theirs, key) for key in _TRAVELLING} | {"env": theirs.env | own.env})


def services_here(sent: Mapping[str, dict[str, Any] | None], own: Config) -> dict[str, ServiceSettings]:
    if lacking := [name for name, values in sent.items() if values is None and name not in own.services]:
        raise _stayed_behind(f"`services.{lacking[0]}`", has_secret=True)
    try:
        return own.services | {name: ServiceSettings.model_validate(one) for name, one in sent.items() if one}
    except ValidationError as error:
        raise PolyError(f"The settings of a service cannot be used: {error.errors()[0]['msg']}.") from error


def about_variables(repo: str, sent: SentSettings, own: RepoSettings) -> list[str]:
    names = [name for name in sent.pass_env if name not in own.pass_env]
    return [f"The worker's own config has no `pass_env` that gives {listed(names)} to {repo}."] if names else []


def _stayed_behind(setting: str, *, has_secret: bool) -> PolyError:
    why = "contains a secret" if has_secret else "names files on your machine"
    return PolyError(
        f"The setting {setting} {why}, so it is withheld from workers, and this worker has none of its own.",
        hint="Set it in the config.toml of each worker, or run without --on.",
    )


def _is_secret(keys: _Keys, value: object, redactor: Redactor) -> bool:
    text = f"{keys[-1]}={value}" if keys[-2:-1] == ("env",) else value
    return isinstance(text, str) and bool(redactor.secrets_in(text))


def _leaves(table: Mapping[str, Any], above: _Keys = ()) -> Iterator[tuple[_Keys, object]]:
    for key, value in table.items():
        yield from _leaves(value, (*above, key)) if isinstance(value, dict) else [((*above, key), value)]


def _table(values: dict[str, Any], keys: _Keys) -> dict[str, Any]:
    for key in keys:
        values = values.setdefault(key, {})
    return values
