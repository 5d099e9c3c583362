"""Repos made at random from a seed. The generator knows the right bytes without asking any reader."""

import codecs
import random

import pytest

from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import Release
from tests.ecosystems.releasing.test_bumps import bumped, side

OLDER, RELEASE, NEWER = ("0.9.0", "1.2.0", "1.4.10", "1.5.0-rc.1"), "1.5.0", ("1.5.1", "1.10.0")
ENCODINGS = [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "utf-16-be")]


class Dice(random.Random):
    def entries(self):
        """Names and exact versions. Only those of `ui` that are older are marked to move."""
        for number in range(self.randint(1, 6)):
            name, version = self.choice(["ui", "ui", "gui", "ui-kit"]), self.choice([*OLDER, RELEASE, *NEWER])
            yield number, name, f"«{version}→{RELEASE}»" if name == "ui" and version in OLDER else version

    def gap(self):
        return self.choice(["", " ", "  ", "\t"])

    def noise(self):
        return f"é🙂 ui {self.choice(OLDER)} ui=={self.choice(OLDER)}"


def npm(dice):
    files, catalogs = {}, "catalogs:\n"
    for number, name, version in dice.entries():
        key, spec = dice.choice([(name, version), ("alias", f"npm:{name}@{version}"), (name, f"catalog:c{number}")])
        quote = dice.choice(["", "'", '"'])
        catalogs += f"  c{number}: # {dice.noise()}\n    {name}: "
        catalogs += f"{quote}{version if 'catalog' in spec else OLDER[0]}{quote}\n"
        override = dice.choice(["", f', "overrides": {{"{name}": "{version}", "x": {{"ui": "0.9.0"}}}}'])
        section = dice.choice(["dependencies", "devDependencies", "optionalDependencies"])
        files[f"p{number}/package.json"] = (
            f'{{"about": "\\"{dice.noise()}",\n"{section}":{dice.gap()}{{"{key}"{dice.gap()}:"{spec}"}}{override}}}'
        )
    return files | {"pnpm-workspace.yaml": catalogs}


def pypi(dice):
    files = {}
    for number, name, version in dice.entries():
        need = f"{dice.choice([name, name.upper()])}{dice.choice(['', '[a]'])}{dice.gap()}=={dice.gap()}{version}"
        need += dice.choice(["", " ; os_name == 'nt'"])
        layouts = [
            {"requirements.txt": f"# {dice.noise()}\n{dice.gap()}{need}  # {dice.noise()}\n"},
            {"requirements.txt": f"-c pins.txt\n{name}\n", "pins.txt": f"{need}\n"},
            {"pyproject.toml": f'[project]\nreadme = """\n{dice.noise()}"""\ndependencies = [\n"{need}", # ui\n]'},
            {"pyproject.toml": f"[tool.poetry.dependencies]\n{name}{dice.gap()}= [{{ version = '{version}' }}]"},
            {"setup.py": f'setup(description="{dice.noise()}", install_requires=[{dice.gap()}"{need}"])'},
            {"setup.cfg": f"[metadata]\nsummary = {dice.noise()}\n[options]\ninstall_requires =\n  {need}\n"},
        ]
        files |= {f"p{number}/{path}": text for path, text in dice.choice(layouts).items()}
    return files


def cargo(dice):
    files, shared = {}, "[workspace.dependencies]\n"
    for number, name, version in dice.entries():
        entry = f'{{ package = "{name}",{dice.gap()}version = "={version}" }}'
        own = dice.choice([f"{name} = '={version}'", f"alias = {entry}", f"d{number}.workspace = true"])
        shared += f"d{number} = {entry}\n" if "workspace" in own else ""
        files[f"p{number}/Cargo.toml"] = f'[package] # {dice.noise()}\nname = "p{number}"\n[dependencies]\n{own}\n'
    return files | {"Cargo.toml": shared}


def go(dice):
    files = {}
    for number, name, version in dice.entries():
        need = f"{name} {dice.gap()}" + dice.choice([f"v{version}", f'"v{version}"'])
        body = dice.choice([f"require {need}", f"require (\n\t{need} // {dice.noise()}\n)"])
        files[f"p{number}/go.mod"] = f"// {dice.noise()}\nmodule p{number}\n{body}\n"
    return files


def maven(dice):
    files, properties, managed, catalog = {}, "", "", "[libraries]\n"
    top = "<groupId>a</groupId><artifactId>top</artifactId><version>1.2.0</version>"
    for number, name, version in dice.entries():
        way = dice.choice(["literal", "property", "managed", "script", "variable", "catalog"])
        if way in ("literal", "property", "managed"):
            entry = f"<groupId>a</groupId><artifactId>{name}</artifactId><classifier>c{number}</classifier>"
            written = f"<version>{dice.gap()}{f'${{v{number}}}' if way == 'property' else version}</version>"
            properties += f"<v{number}>{version if way == 'property' else OLDER[0]}</v{number}>\n"
            managed += f"<dependency>{entry}{written}</dependency>\n" if way == "managed" else ""
            files[f"p{number}/pom.xml"] = (
                f'<project a=">"><parent>{top}</parent><artifactId>p{number}</artifactId><!-- <a>{dice.noise()} -->\n'
                f"<dependencies><dependency>{entry}{'' if way == 'managed' else written}</dependency></dependencies>"
                "</project>"
            )
            continue
        catalog += f'l{number} = "a:{name}:{version}"\n' if way == "catalog" else ""
        use = {"script": f"'a:{name}:{version}'", "variable": f'"a:{name}:$v"', "catalog": f"libs.l{number}"}[way]
        files[f"p{number}/build.gradle"] = (
            f"// {dice.noise()}\ndef v{dice.gap()}= '{version if way == 'variable' else OLDER[0]}'\n"
            f"dependencies {{ /* {dice.noise()} */\n  api({use})\n}}\n"
        )
    management = f"<dependencyManagement><dependencies>{managed}</dependencies></dependencyManagement>"
    parent = f"\n<project>{top}<name>&oslash;&amp;</name><properties>{properties}</properties>{management}</project>"
    return files | {"pom.xml": parent, "gradle/libs.versions.toml": catalog}


def gem(dice):
    files = {}
    for number, name, version in dice.entries():
        asked = dice.choice([f"'{version}'", f'"= {version}"', f'["={dice.gap()}{version}"]', "pinned"])
        pinned = version if asked == "pinned" else OLDER[0]
        layouts = {
            "Gemfile": f"# {dice.noise()}\npinned = '{pinned}'\ngem{dice.gap()}('{name}', {asked}, require: false)\n",
            "a.gemspec": f"pinned = %q<{pinned}> # {dice.noise()}\ns.add_dependency '{name}',{dice.gap()}{asked}\n",
        }
        path = dice.choice(list(layouts))
        files[f"p{number}/{path}"] = layouts[path]
    return files


def composer(dice):
    files = {}
    for number, name, version in dice.entries():
        table = f'"{dice.choice(["require", "require-dev"])}":{dice.gap()}{{"a/{dice.choice([name, name.upper()])}"'
        files[f"p{number}/composer.json"] = f'{{"description": "{dice.noise()}",\n{table}{dice.gap()}:"{version}"}}}}'
    return files


def nuget(dice):
    files = {}
    for number, name, version in dice.entries():
        name, quote = dice.choice([name, name.upper()]), dice.choice(["'", '"'])
        own, shared = dice.choice(
            [
                (f" Version{dice.gap()}={quote}{version}{quote} />", ""),
                (f"><Version>[{version}]</Version></PackageReference>", ""),
                (' Version="$(Pinned)" />', f"<PropertyGroup><Pinned>{version}</Pinned></PropertyGroup>"),
                (" />", f'<ItemGroup><PackageVersion Version="{version}" Include="{name}" /></ItemGroup>'),
            ]
        )
        items = f'<ItemGroup><PackageReference Include="{name}"{own}</ItemGroup>'
        files[f"p{number}/A.csproj"] = f"<Project><!-- {dice.noise()} -->\n{items}</Project>"
        files[f"p{number}/Directory.Packages.props"] = f"<Project>\n{shared}</Project>"
    return files


GENERATORS = {
    "npm": npm,
    "pypi": pypi,
    "cargo": cargo,
    "go": go,
    "maven": maven,
    "gem": gem,
    "composer": composer,
    "nuget": nuget,
}


@pytest.mark.parametrize("ecosystem", ECOSYSTEMS)
def test_a_bump_changes_the_entries_that_are_behind_and_no_other_byte(ecosystem):
    release = Release(ecosystem, {"maven": "a:ui", "composer": "a/ui"}.get(ecosystem, "ui"), RELEASE)
    for seed in range(60):
        dice = Dice(seed)
        files = GENERATORS[ecosystem](dice)
        saving = {path: (*dice.choice(ENCODINGS), dice.choice(["\n", "\r\n"])) for path in files}
        before, after = (
            {path: mark + texts[path].replace("\n", end).encode(code) for path, (mark, code, end) in saving.items()}
            for texts in (side(files, 1), side(files, 2))
        )
        assert bumped(before, release, raises_floors=seed % 2) == after, seed
        assert bumped(after, release) == after, seed
