"""What a Python project's own files say. Nothing here runs them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from polyharness.ecosystems.manifests import read_text, read_toml, strings, table
from polyharness.ecosystems.python.version import version_in_sources

TEST_GROUPS = ("test", "tests", "testing", "dev")

_TEST_FILE = re.compile(r"(tests?|test_.*|.*_test)\.py")
_PYTEST = re.compile(r"pytest(?![\w.-])")
_PURE_BACKENDS = ("flit_core", "hatchling", "setuptools", "uv_build", "poetry", "pdm")
# Settings that have a backend generate or compile files.
_BUILD_STEPS = re.compile(r"hooks|setuptools[-_]scm|ext-modules|cmdclass|poetry\.build|^build\s*=|write[-_]to", re.M)
_NOT_MODULES = (
    {"test", "tests", "testing", "doc", "docs", "examples", "benchmarks", "scripts", "tools"}
    | {"setup", "conftest", "noxfile", "manage", "tasks", "duties", "dodo", "fabfile"}
    | {"build", "dist", "venv", "node_modules", "__pycache__"}
)
_REQUIREMENT_FILES = ("requirements[-_]{}.txt", "{}[-_]requirements.txt", "requirements/{}.txt", "{}/requirements.txt")


@dataclass(frozen=True)
class PythonProject:
    folder: Path

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return read_toml(self.folder / "pyproject.toml")

    @property
    def metadata(self) -> dict[str, Any]:
        return table(self.pyproject, "project")

    def tool(self, *keys: str) -> dict[str, Any]:
        return table(self.pyproject, "tool", *keys)

    @property
    def is_package(self) -> bool:
        if self.tool("uv").get("package") is False or self.tool("poetry").get("package-mode") is False:
            return False
        if "build-system" in self.pyproject or (self.folder / "setup.py").exists():
            return True
        return bool(self.metadata or self.tool("poetry"))

    @property
    def is_metapackage(self) -> bool:
        """Whether it says that it ships no code, and only brings other packages."""
        setuptools = self.tool("setuptools")
        listed = [setuptools[key] for key in ("packages", "py-modules") if key in setuptools]
        script = read_text(self.folder / "setup.py")
        listed += [given != "[]" for given in re.findall(r"\b(?:packages|py_modules) *= *(\[\]|.)", script)]
        is_bypassed = self.tool("hatch", "build", "targets", "wheel").get("bypass-selection") is True
        return is_bypassed or (bool(listed) and not any(listed) and not self.compiles)

    @property
    def is_workspace(self) -> bool:
        return "workspace" in self.tool("uv")

    def members(self) -> list["PythonProject"]:
        """The other projects of its workspace."""
        workspace = self.tool("uv", "workspace")
        listed, excluded = (
            {one for glob in strings(workspace.get(key)) if _is_below(glob) for one in self.folder.glob(glob)}
            for key in ("members", "exclude")
        )
        return [PythonProject(one) for one in sorted(listed - excluded) if (one / "pyproject.toml").exists()]

    @property
    def is_built(self) -> bool:
        """Whether an editable install goes stale when the sources change."""
        backend = str(table(self.pyproject, "build-system").get("build-backend", "setuptools"))
        has_steps = (self.folder / "setup.py").exists() or _BUILD_STEPS.search(
            read_text(self.folder / "pyproject.toml")
        )
        return self.is_package and (bool(has_steps) or not backend.startswith(_PURE_BACKENDS))

    @property
    def dynamic_version(self) -> str | None:
        if "version" not in strings(self.metadata.get("dynamic")):
            return None
        return version_in_sources(self._module_name, lambda name: read_text(self.folder / name))

    @property
    def is_plain(self) -> bool:
        """Whether installing it comes to no more than putting its source folder on the path."""
        needs_backend = any(self.metadata.get(key) for key in ("dynamic", "scripts", "gui-scripts", "entry-points"))
        moves_sources = self.tool("setuptools", "package-dir") or self.tool("hatch", "build") or self.tool("poetry")
        moves_sources = moves_sources or self.tool("pdm", "build") or self.tool("uv", "build-backend")
        finds_elsewhere = self.tool("setuptools", "packages", "find").get("where", ["src"]) not in (["src"], ["."])
        has_metadata = "name" in self.metadata and "version" in self.metadata
        return has_metadata and not (needs_backend or moves_sources or finds_elsewhere or self.is_built)

    @property
    def needs_no_build(self) -> bool:
        """Whether it names no backend and no files to ship, and has only modules, all of which a wheel would hold."""
        has_settings = any((self.folder / name).exists() for name in ("setup.cfg", "MANIFEST.in"))
        if "build-system" in self.pyproject or self.tool("setuptools") or has_settings or not self.is_plain:
            return False
        files = (file for module in self.modules() for file in self.source.joinpath(*module.split(".")).rglob("*"))
        return all(file.suffix in (".py", ".pyi", ".pyc", ".typed") for file in files if file.is_file())

    @property
    def compiles(self) -> bool:
        texts = (read_text(self.folder / name) for name in ("setup.py", "pyproject.toml"))
        return any(re.search("Extension|ext[-_]modules|(?i:cython)|maturin|meson|scikit", text) for text in texts)

    @property
    def allowed_pythons(self) -> SpecifierSet:
        """A caret in a Poetry range is taken as a floor."""
        legacy = read_text(self.folder / "setup.cfg") + read_text(self.folder / "setup.py")
        found = re.search(r"""python_requires\s*=\s*["']?([<>=~!][^"'\n#]*)""", legacy)
        declared = self.metadata.get("requires-python") or self.tool("poetry", "dependencies").get("python")
        with suppress(InvalidSpecifier):
            return SpecifierSet(str(declared or (found[1] if found else "")).replace("^", ">="))
        return SpecifierSet()

    @property
    def source(self) -> Path:
        """The folder that holds its top-level modules."""
        usual = (self.folder / name for name in ("src", "lib", "python"))
        holding = (path for path in usual if not (path / "__init__.py").exists() and any(path.rglob("*.py")))
        named_here = self._module_name and any(self.folder.glob(f"{self._module_name}/*.py"))
        return self.folder if named_here else next(holding, self.folder)

    def modules(self) -> list[str]:
        """The dotted names that it provides. A namespace that others share is not one of them."""
        if self.is_metapackage:
            return []
        is_package = bool(self._module_name) and (self.source / self._module_name / "__init__.py").exists()
        found = modules_in(self.source)
        if self.source == self.folder and (is_package or self._module_name in found):
            return [self._module_name]  # Whatever else lies in the root is seldom shipped.
        return sorted({*found, self._module_name}) if is_package else found

    def static_requirements(self) -> list[str]:
        """As they would stand in its METADATA file."""
        lines = strings(self.metadata.get("dependencies"))
        for extra, group in table(self.metadata, "optional-dependencies").items():
            for requirement, _, marker in (line.partition(";") for line in strings(group)):
                lines.append(f'{requirement} ; {f"({marker}) and " if marker else ""}extra == "{extra}"')
        return lines

    @property
    def extras(self) -> list[str]:
        return [*table(self.metadata, "optional-dependencies"), *self.tool("poetry", "extras")]

    def test_groups(self) -> list[str]:
        return for_tests(self.groups)

    def everyday_groups(self) -> list[str]:
        """For want of one that is named for tests: `dev`, those of a plain `uv sync`, and one that holds pytest."""
        default = self.tool("uv").get("default-groups")
        usual = [name for name in self.groups if default == "all" or name in ("dev", *strings(default))]
        holding = [name for name in self.groups if any(map(_PYTEST.match, self.group_requirements([name])))]
        return usual if not holding or set(usual) & set(holding) else [*usual, holding[0]]

    @cached_property
    def groups(self) -> dict[str, Any]:
        return self.tool("pdm", "dev-dependencies") | table(self.pyproject, "dependency-groups")

    def group_requirements(self, wanted: Iterable[str]) -> list[str]:
        groups = {canonicalize_name(name): items for name, items in self.groups.items()}
        names = [canonicalize_name(name) for name in wanted]
        for name in names:
            included = (item.get("include-group", "") for item in groups.get(name, ()) if isinstance(item, dict))
            names += [other for other in map(canonicalize_name, included) if other not in names]
        return [line for name in names for line in strings(groups.get(name)) if not line.startswith("-")]

    def tests_require(self) -> list[str]:
        """What setuptools once installed for the tests. No installer does so now."""
        from polyharness_graph.ecosystems.python.setuptools import parse_setup_cfg, parse_setup_py
        from polyharness_graph.formats.text import UnreadableError

        lines = []
        for name, parse in (("setup.py", parse_setup_py), ("setup.cfg", parse_setup_cfg)):
            if "tests_require" in (text := read_text(self.folder / name)):
                with suppress(UnreadableError):
                    needs = (one for one in parse(text).needs if (one.scope, one.origin) == ("dev", "registry"))
                    lines += [f"{one.name}{one.range or ''}" for one in needs]
        return lines

    def requirement_files(self) -> list[Path]:
        """Those that are named for tests."""
        globs = (form.format(group) for form in _REQUIREMENT_FILES for group in TEST_GROUPS)
        return [file for glob in globs for file in self.folder.glob(glob) if file.is_file()]

    def test_files(self) -> list[Path]:
        found = []
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith(".") and name not in ("node_modules", "venv")]
            found += [Path(parent, name) for name in files if _TEST_FILE.fullmatch(name)]
        return sorted(found)

    def needs_pytest(self) -> bool:
        """Whether unittest would miss some of its tests."""
        files = self.test_files()
        texts = (read_text(file) for file in files)
        return any(
            re.search(r"^\s*(import|from) .*\bpytest\b|^(async )?def test", text, re.M) or "TestCase" not in text
            for text in texts
        )

    @property
    def _module_name(self) -> str:
        name = self.metadata.get("name") or self.tool("poetry").get("name") or ""
        return canonicalize_name(str(name)).replace("-", "_")


def _is_below(glob: str) -> bool:
    path = Path(glob)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def for_tests(groups: Iterable[str]) -> list[str]:
    """`dev` often adds linters and documentation tools, so it serves only when nothing is named for tests."""
    named = [name for name in groups if name in TEST_GROUPS]
    return [name for name in named if name != "dev"] or named


def modules_in(folder: Path, depth: int = 3) -> list[str]:
    names = []
    for path in sorted(folder.iterdir()):
        if not path.stem.isidentifier() or path.stem in _NOT_MODULES or path.name.startswith("test_"):
            continue
        if path.suffix == ".py" or (path / "__init__.py").exists():
            names.append(path.stem)
        elif path.is_dir() and depth:
            names += [f"{path.name}.{inner}" for inner in modules_in(path, depth - 1)]
    return names
