"""Cargo."""

import re
import tempfile
from pathlib import Path

from polyharness.ecosystems.manifests import read_text, read_toml, table
from polyharness.ecosystems.releases import AgeLimit, Refresh, Releases, Requirement, SourceLinks, holds_back
from polyharness.runner.running import Runner
from polyharness_graph.versions.rules import numbers

_HAS_PUBLISH_AGE = [1, 100]


class CargoReleases(Releases):
    # The same words about a crate that the wanted one depends on would be a fault.
    absence = re.compile(
        r"(failed to select a version for the requirement|no matching package)(?:(?!required by).)*"
        r"required by package `poly-probe",
        re.DOTALL,
    )
    raises_indirect = "same_line"

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        output = runner.read(["cargo", "info", "--color=never", f"{package}@{version}" if version else package])
        return SourceLinks(re.findall(r"(?m)^repository: (\S+)", output), re.findall(r"(?m)^homepage: (\S+)", output))

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        """By resolving an empty crate that lies in the consumer's folder, and so has its .cargo/config.toml."""
        import tomlkit

        name, registry = use.row.package, self._registry(use)
        wanted = {"version": f"={version}" if version else "*"} | ({"registry": registry} if registry else {})
        probe = {"package": {"name": "poly-probe", "version": "0.0.0"}, "lib": {"path": "lib.rs"}, "workspace": {}}
        with tempfile.TemporaryDirectory(dir=use.folder) as folder:
            Path(folder, "Cargo.toml").write_text(tomlkit.dumps({**probe, "dependencies": {name: wanted}}))
            runner.at(Path(folder)).run(["cargo", "generate-lockfile"])
            locked = read_toml(Path(folder, "Cargo.lock")).get("package", [])
        return use.rules.pick((crate["version"] for crate in locked if crate["name"] == name), version)

    def age_limit(self, use: Requirement, version: str, runner: Runner) -> AgeLimit | None:
        """Read from its config, since only a nightly Cargo can be asked. Older ones ignore the setting."""
        registry = self._registry(use)
        own = f"registries.{registry}.min-publish-age" if registry else "registry.min-publish-age"
        settings = {key: _setting(key, use, runner) for key in (own, "registry.global-min-publish-age")}
        key = next((key for key, value in settings.items() if value is not None), own)
        if not holds_back(settings[key]) or _setting("resolver.incompatible-publish-age", use, runner) == "allow":
            return None
        installed = numbers(runner.at(use.folder).read(["cargo", "--version"]).removeprefix("cargo "))
        if installed < _HAS_PUBLISH_AGE and not _setting("unstable.min-publish-age", use, runner):
            return None
        exemption = f'set `{own} = "0"` in .cargo/config.toml, which exempts its whole registry'
        return AgeLimit("Cargo", key, str(settings[key]), exemption)

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        lockfile = next(use.nearby("Cargo.lock"), None)
        if lockfile is None:
            return []
        # `--workspace` settles a range that has left the locked version behind, and touches nothing else.
        if use.row.origin == "git" or not use.admits_what_is_locked:
            return [Refresh(lockfile.parent, ("cargo", "update", "--workspace"))]
        return [Refresh(lockfile.parent, ("cargo", "update", "--package", f"{use.row.package}@{use.row.locked[0]}"))]

    def step_back(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        crate = f"{use.row.package}@{max(use.row.locked, key=use.rules.rank)}"
        return [Refresh(use.folder, ("cargo", "update", "--package", crate, "--precise", version))]

    def raising(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        return self.step_back(use, version, runner)

    def _registry(self, use: Requirement) -> str | None:
        workspace = (path for path in use.nearby("Cargo.toml") if "workspace" in read_toml(path))
        name, texts = (
            re.escape(use.row.package),
            f"{read_text(use.manifest)}\n{read_text(next(workspace, use.manifest))}",
        )
        found = re.search(rf'(?<![\w-]){name}\b[^}}\[]*?\bregistry\s*=\s*"([^"]+)"', texts)
        return found[1] if found else None


def _setting(key: str, use: Requirement, runner: Runner) -> object:
    variables, (*tables, name) = runner.environment, key.split(".")
    home = Path(variables.get("CARGO_HOME") or Path(variables.get("HOME", ""), ".cargo"))
    files = [*use.nearby(".cargo/config.toml", ".cargo/config"), home / "config.toml"]
    values = [variables.get("CARGO_" + re.sub(r"\W", "_", key).upper())]
    values += [table(read_toml(file), *tables).get(name) for file in files]
    return next((value for value in values if value is not None), None)
