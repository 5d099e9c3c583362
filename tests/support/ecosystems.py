"""Toy packages in each ecosystem, with a registry of their own on this machine and the real tools to install them.

Every package has one function. It returns the package's own `number` plus what its dependencies return, and each of
its `tests` expects one total.
"""

import base64
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support import tools
from tests.support.org import write

WHEELS = ("pytest==8.4.2", "flit_core==3.12.0", "poetry-core==2.2.1", "setuptools==80.9.0", "tox==4.30.3")
NODE_TOOLS = ("pnpm@10.18.0", "yarn@1.22.22", "mocha@11.7.4")


class _Registry(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def guess_type(self, path):
        return "application/json" if "." not in Path(path).name else super().guess_type(path)

    def log_message(self, *_):
        pass


@contextmanager
def ecosystem(machine, tool):
    """`tool` is a key of `TOOLS`."""
    registry = machine.root / f"registry-{tool}"
    registry.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Registry, directory=registry)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield TOOLS[tool](machine, tool, registry, f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


class Ecosystem:
    lock_command = None

    def __init__(self, machine, tool, registry, url):
        self.machine, self.tool, self.registry, self.url = machine, tool, registry, url
        variables = {name: str(value) for name, value in self.switch_on().items()}
        machine.env.update(variables)
        os.environ.update(variables)

    def package_name(self, name):
        return name

    def lock(self, folder):
        if self.lock_command:
            done = subprocess.run(self.lock_command.split(), cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

    def add_repo(self, org, name, *, released=True, **spec):
        """A repo with a lockfile, whose first commit is also what the registry holds."""
        org.add(name, self.files(name, **spec))
        if spec.get("needs") and released:
            self.lock(org.clones / name)
            org.push(name, {}, "Lock")
        if released:
            self.release(name, **spec)
        return org.url(name)


class Python(Ecosystem):
    name = "pypi"

    def switch_on(self):
        if self.tool == "poetry":
            self.machine.install(tools.python_tool("poetry==2.2.1") / "poetry")
        if self.tool != "pip":
            self.machine.install(Path(sys.executable).with_name("uv"))
        self.lock_command = {"uv": "uv lock", "poetry": "poetry lock"}.get(self.tool)
        for wheel in tools.wheelhouse(*WHEELS).iterdir():
            folder = self.registry / wheel.name.partition("-")[0].lower().replace("_", "-")
            folder.mkdir(exist_ok=True)
            (folder / wheel.name).symlink_to(wheel)
        return {
            "UV_DEFAULT_INDEX": self.url,
            "UV_PYTHON_DOWNLOADS": "never",
            "PIP_INDEX_URL": self.url,
            "PIP_CONFIG_FILE": os.devnull,
            "POETRY_KEYRING_ENABLED": "false",
        }

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs = needs or {}
        imports = "".join(f"import {other}\n" for other in needs)
        cases = (f"    def test_{t}(self):\n        self.assertEqual(total(), {n})\n" for t, n in (tests or {}).items())
        return {
            "pyproject.toml": self._pyproject(name, version, needs),
            f"{name}/__init__.py": f"{imports}def total():\n    return {_sum(number, '{}.total()', needs)}\n",
            "tests/__init__.py": "",
            "tests/test_total.py": f"import unittest\nfrom {name} import total\n"
            f"class Total(unittest.TestCase):\n    def test_runs(self):\n        total()\n{''.join(cases)}",
        }

    def _pyproject(self, name, version, needs):
        if self.tool == "poetry":
            return (
                f'[tool.poetry]\nname = "{name}"\nversion = "{version}"\n[tool.poetry.dependencies]\npython = "^3.9"\n'
                + "".join(f'{other} = "^{oldest}"\n' for other, oldest in needs.items())
                + f'[[tool.poetry.source]]\nname = "loopback"\nurl = "{self.url}"\n'
                '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"\n'
            )
        return (
            f'[project]\nname = "{name}"\nversion = "{version}"\ndescription = "A toy"\nrequires-python = ">=3.9"\n'
            f"dependencies = {json.dumps(self._requirements(needs))}\n"
            '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
        )

    def _requirements(self, needs):
        return [f"{other}>={oldest},<{int(oldest[0]) + 1}" for other, oldest in needs.items()]

    def release(self, name, version="1.0.0", **spec):
        info = f"{name}-{version}.dist-info"
        requires = "".join(f"Requires-Dist: {line}\n" for line in self._requirements(spec.get("needs") or {}))
        files = {
            f"{name}/__init__.py": self.files(name, version, **spec)[f"{name}/__init__.py"],
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in (*files, f"{info}/RECORD"))
        write(self.registry, {f"{name}/{name}-{version}-py3-none-any.whl": _zipped(files)})

    def test_id(self, repo, test):
        return f"tests.test_total.Total.test_{test}"


class Node(Ecosystem):
    name = "npm"

    def switch_on(self):
        if self.tool == "npm":
            tools.system_program("npm")
        elif self.tool == "berry":
            self.machine.install(tools.npm_tool("@yarnpkg/cli-dist@4.10.3") / ".bin/yarn")
        else:
            self.machine.install(tools.npm_tool(*NODE_TOOLS) / ".bin" / self.tool)
        for program in ("node", "npm"):
            self.machine.install(tools.system_program(program))
        self.lock_command = "yarn install" if self.tool == "berry" else f"{self.tool} install"
        classic = {"YARN_REGISTRY": self.url, "YARN_CACHE_FOLDER": self.machine.root / "yarn-cache"}
        berry = {"YARN_NPM_REGISTRY_SERVER": self.url, "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1"}
        yarn = {"berry": berry | {"YARN_ENABLE_TELEMETRY": "0"}, "yarn": classic}.get(self.tool, {})
        quiet = {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
        return {"npm_config_registry": self.url, **quiet, **yarn}

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs = needs or {}
        manifest = {"name": name, "version": version, "scripts": {"test": "node test.js"}, "files": ["index.js"]}
        manifest["dependencies"] = {other: f"^{oldest}" for other, oldest in needs.items()}
        cases = (f"test('{t}', () => assert.equal(total(), {n}))\n" for t, n in (tests or {}).items())
        return {
            ".gitignore": "node_modules\n.yarn\n.pnp.*\n",
            "package.json": json.dumps(manifest, indent=2) + "\n",
            "index.js": f"module.exports = () => {_sum(number, 'require({!r})()', needs)}\n",
            "test.js": "const test = require('node:test'), assert = require('node:assert'), total = require('.')\n"
            f"test('runs', () => {{ total() }})\n{''.join(cases)}",
        }

    def release(self, name, version="1.0.0", **spec):
        files = self.files(name, version, **spec)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for file in ("package.json", "index.js"):
                entry = tarfile.TarInfo(f"package/{file}")
                entry.size = len(files[file])
                archive.addfile(entry, io.BytesIO(files[file].encode()))
        tarball = f"-/{name}-{version}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
        dist = {"tarball": f"{self.url}/{tarball}", "integrity": integrity}
        known = json.loads((self.registry / name).read_text())["versions"] if (self.registry / name).exists() else {}
        known[version] = json.loads(files["package.json"]) | {"dist": dist}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": known}
        write(self.registry, {tarball: packed.getvalue(), name: json.dumps(listing)})

    def test_id(self, repo, test):
        return f"test.js > {test}"


class Go(Ecosystem):
    name = "go"
    lock_command = "go mod tidy"

    def switch_on(self):
        self.machine.install(tools.conda_tool("go-nocgo=1.26") / "go")
        # The standard library takes half a minute to compile, so tests share the build cache.
        shared = {"GOCACHE": tools.CACHE / "go-build", "GOFLAGS": "-modcacherw", "CGO_ENABLED": "0"}
        return {"GOPROXY": self.registry.as_uri(), "GOSUMDB": "off", "GOTOOLCHAIN": "local", **shared}

    def package_name(self, name):
        return f"go.example/{name}"

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs = needs or {}
        requires = "".join(f"require go.example/{other} v{oldest}\n" for other, oldest in needs.items())
        imports = "".join(f'import "go.example/{other}"\n' for other in needs)
        cases = (
            f"func Test_{t}(t *testing.T) {{ if Total() != {n} {{ t.Fail() }} }}\n" for t, n in (tests or {}).items()
        )
        return {
            "go.mod": f"module go.example/{name}\n\ngo 1.21\n{requires}",
            "total.go": f"package {name}\n{imports}func Total() int {{ return {_sum(number, '{}.Total()', needs)} }}\n",
            "total_test.go": f'package {name}\nimport "testing"\nfunc TestRuns(t *testing.T) {{}}\n{"".join(cases)}',
        }

    def release(self, name, version="1.0.0", **spec):
        files = self.files(name, version, **spec)
        published = {
            "list": f"v{version}\n",
            f"v{version}.info": json.dumps({"Version": f"v{version}"}),
            f"v{version}.mod": files["go.mod"],
            f"v{version}.zip": _zipped({f"go.example/{name}@v{version}/{file}": text for file, text in files.items()}),
        }
        write(self.registry / f"go.example/{name}/@v", published)

    def test_id(self, repo, test):
        return f"go.example/{repo}.Test_{test}"


class Cargo(Ecosystem):
    name = "cargo"
    lock_command = "cargo generate-lockfile"

    def switch_on(self):
        ask = [tools.system_program("rustc"), "--print", "sysroot"]
        sysroot = subprocess.check_output(ask, env=tools.FETCHING_ENVIRONMENT, text=True).strip()
        for program in ("cargo", "rustc", "rustdoc"):
            self.machine.install(Path(sysroot, "bin", program))
        source = f'[source.crates-io]\nreplace-with = "folder"\n[source.folder]\ndirectory = "{self.registry}"\n'
        write(self.machine.root, {"cargo-home/config.toml": source})
        return {"CARGO_HOME": self.machine.root / "cargo-home", "CARGO_NET_OFFLINE": "true"}

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs = needs or {}
        cases = (f"#[test]\nfn test_{t}() {{ assert_eq!(total(), {n}); }}\n" for t, n in (tests or {}).items())
        return {
            "Cargo.toml": f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n'
            + "[lib]\ndoctest = false\n[dependencies]\n"
            + "".join(f'{other} = "{oldest}"\n' for other, oldest in needs.items()),
            "src/lib.rs": f"pub fn total() -> i32 {{ {_sum(number, '{}::total()', needs)} }}\n{''.join(cases)}",
        }

    def release(self, name, version="1.0.0", **spec):
        checksum = {".cargo-checksum.json": json.dumps({"files": {}, "package": "0" * 64})}
        write(self.registry / f"{name}-{version}", self.files(name, version, **spec) | checksum)

    def test_id(self, repo, test):
        return f"{repo}::test_{test}"


TOOLS = {"uv": Python, "pip": Python, "poetry": Python, "npm": Node, "pnpm": Node, "yarn": Node, "berry": Node}
TOOLS |= {"go": Go, "cargo": Cargo}


def _sum(number, call, needs):
    return " + ".join([str(number), *map(call.format, needs)])


def _zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()
