"""The stores that config names, and which of them a set of repos allows."""

from collections.abc import Iterable

from polyharness.base.errors import PolyError, did_you_mean
from polyharness.config import Config
from polyharness.config.patterns import RepoRef
from polyharness.config.repos import ReposConfig
from polyharness.repos.address import looks_like_address
from polyharness.stores.location import FILE_SUFFIX, Location

DEFAULT = "default"


def configured_stores(config: Config) -> dict[str, Location]:
    """Each store once, by name. The one in `store` is `default`, unless `stores` names it too."""
    named = {name: Location.parse(settings.url) for name, settings in config.stores.items()}
    default = default_store(config)
    if default and default not in named.values():
        named = {DEFAULT: default} | named
    return {name: location for name, location in named.items() if name == _first_name(named, location)}


def default_store(config: Config) -> Location | None:
    if not config.store:
        return None
    return Location.parse(config.stores[config.store].url if config.store in config.stores else config.store)


def find_store(config: Config, text: str) -> Location:
    """By its name in config, or by its URL or path."""
    if text in config.stores:
        return Location.parse(config.stores[text].url)
    if text == DEFAULT and (default := default_store(config)):
        return default
    if looks_like_address(text) or "/" in text or text.endswith((".git", FILE_SUFFIX)):
        return as_configured(config, Location.parse(text))
    hint = did_you_mean(text, configured_stores(config), otherwise="Give a URL, a path or a name from `[stores]`.")
    raise PolyError(f"There is no store {text}.", hint=hint)


def store_name(config: Config, location: Location) -> str | None:
    return _first_name(configured_stores(config), location)


def as_configured(config: Config, location: Location) -> Location:
    """In this person's own spelling: a coworker's link may say ssh where they use https."""
    return next((own for own in configured_stores(config).values() if own == location), location)


def required_store(config: Config, repos: Iterable[RepoRef]) -> Location | None:
    """The store that `repos` are tied to. A repo with no tie allows any."""
    ties = {}
    for repo in repos:
        if name := config.for_repo(repo).store:
            if (tie := resolved_tie(config, name)) is None:
                hint = f"Add it with `poly init --store URL --name {name}`."
                raise PolyError(f"{repo.name} is tied to the store {name}, which your config does not have.", hint=hint)
            ties[repo.name] = tie
    if len(set(ties.values())) > 1:
        tied = ", ".join(f"{repo} to {location.url}" for repo, location in ties.items())
        raise PolyError(
            f"No single store may hold all of the session's repos. Config ties {tied}.",
            hint="Split the work into a session for each store, or change `store` under `[repos]` in config.toml.",
        )
    return next(iter(ties.values()), None)


def resolved_tie(config: Config, name: str) -> Location | None:
    """None for a store that only the team's config knows of: this person may have no access to it."""
    try:
        return find_store(config, name)
    except PolyError:
        return None


def has_ties(config: ReposConfig) -> bool:
    """Without any, the settings of thousands of repos need not be worked out to learn where each may go."""
    return any(table.store for _, table in config.repo_tables())


def may_hold(config: Config, location: Location, tie: str | None) -> bool:
    """Whether `location` may hold anything about a repo with this `store` setting."""
    return not tie or resolved_tie(config, tie) == location


def shares_traces(config: Config, location: Location | None) -> bool:
    overrides = (own.share_traces for own in config.stores.values() if Location.parse(own.url) == location)
    return next((override for override in overrides if override is not None), config.share_traces)


def is_meant_to_be_public(config: Config, location: Location) -> bool:
    return any(own.public and Location.parse(own.url) == location for own in config.stores.values())


def _first_name(named: dict[str, Location], location: Location) -> str | None:
    return next((name for name, other in named.items() if other == location), None)
