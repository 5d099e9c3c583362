"""Toy packages in each ecosystem, with a registry of their own on this machine and the real tools to install them.

Every package has one function. It returns the package's own `number` plus what its dependencies return, and each of
its `tests` expects one total.
"""

import base64
import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.org import write

WHEELS = ("pytest==9.2.0", "flit_core==4.2.0", "poetry-core==2.5.0", "setuptools==84.2.1", "tox==4.71.1")
NODE_CLIENTS = {
    "npm": "npm@12.2.3",
    "npm11": None,  # The one that comes with Node.
    "pnpm": "pnpm@12.31.0",
    "pnpm11": "pnpm@11.29.1",
    "pnpm10": "pnpm@10.34.10",
    "yarn": "yarn@1.22.22",
    "berry": "@yarnpkg/cli-dist@4.19.0",
    "bun": "bun@1.5.0",
}
HELD = ("pnpm11", "pnpm10", "yarn")
LONG_AGO = "2020-01-01T00:00:00.000Z"


class _Registry(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.server.status:
            return self.send_error(self.server.status)
        self.path = re.sub(r"^/(@[^/]+/)?[^/]+/-/", r"/-/\1", self.path)  # An npm package's name is a file already.
        del self.headers["If-Modified-Since"]  # It goes by whole seconds.
        folder = Path(self.translate_path(self.path))
        if "pypi.simple.v1+json" in self.headers.get("Accept", "") and any(folder.glob("*.whl")):
            return self._send_wheels(folder)
        return super().send_head()

    def _send_wheels(self, folder):
        """Only this form of an index has upload times."""
        files = [
            {
                "filename": wheel.name,
                "url": f"/{folder.name}/{wheel.name}",
                "hashes": {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()},
                "upload-time": self.server.times.get(wheel.name, LONG_AGO),
            }
            for wheel in sorted(folder.glob("*.whl"))
        ]
        versions = [file["filename"].split("-")[1] for file in files]
        page = {"meta": {"api-version": "1.1"}, "name": folder.name, "files": files, "versions": versions}
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.end_headers()
        return io.BytesIO(json.dumps(page).encode())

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
    machine.confine()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Registry, directory=registry)) as server:
        server.status, server.times = None, {}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield TOOLS[tool](machine, tool, registry, server)
        finally:
            server.shutdown()


class Ecosystem:
    lock_command = None

    def __init__(self, machine, tool, registry, server):
        self.machine, self.tool, self.registry, self.server = machine, tool, registry, server
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.publishing_time = LONG_AGO
        variables = {name: str(value) for name, value in self.switch_on().items()}
        machine.env.update(variables)
        os.environ.update(variables)

    def package_name(self, name):
        return name

    def publish_from_now_on(self):
        """Later releases are minutes old, as a landing's are."""
        self.publishing_time = f"{datetime.now(UTC) - timedelta(minutes=2):%Y-%m-%dT%H:%M:%S}.000Z"

    def answer_only(self, status):
        self.server.status = status

    def lock(self, folder):
        if self.lock_command:
            self._run(self.lock_command, folder)

    def _run(self, command, folder):
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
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
            self.machine.install(tools.python_tool("poetry==2.5.4") / "poetry")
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
        wheel = f"{name}-{version}-py3-none-any.whl"
        self.server.times[wheel] = self.publishing_time
        write(self.registry, {f"{name}/{wheel}": _zipped(files)})

    def publish(self, folder):
        """What the real tool builds there."""
        self._run(f"uv build --quiet --wheel --out-dir {folder}/dist", folder)
        for wheel in (folder / "dist").glob("*.whl"):
            write(self.registry, {f"{wheel.name.partition('-')[0]}/{wheel.name}": wheel.read_bytes()})

    def test_id(self, repo, test):
        return f"tests.test_total.Total.test_{test}"


class Node(Ecosystem):
    name = "npm"

    def switch_on(self):
        self.program = "yarn" if self.tool == "berry" else self.tool.rstrip("0123456789")
        programs = {name: tools.node_tools() / name for name in ("node", "npm")}
        if pin := NODE_CLIENTS[self.tool]:
            folder = tools.npm_tool(pin, held=self.tool in HELD)
            # Bun's install script, which is not run, would only copy this into place.
            programs[self.program] = next(folder.glob("@oven/*/bin/bun"), folder / ".bin" / self.program)
        for program in programs.values():
            self.machine.install(program)
        self.lock_command = f"{self.program} install"
        classic = {"YARN_REGISTRY": self.url, "YARN_CACHE_FOLDER": self.machine.root / "yarn-cache"}
        berry = {"YARN_NPM_REGISTRY_SERVER": self.url, "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1"}
        yarn = {"berry": berry | {"YARN_ENABLE_TELEMETRY": "0"}, "yarn": classic}.get(self.tool, {})
        quiet = {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
        write(self.machine.root, {".npmrc": f"registry={self.url}\n"})  # From 11, pnpm reads no npm_config_ variable.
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

    def release(self, name, version="1.0.0", scripts=None, **spec):
        files = self.files(name, version, **spec)
        files["package.json"] = json.dumps(
            json.loads(files["package.json"]) | ({"scripts": scripts} if scripts else {})
        )
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for file in ("package.json", "index.js"):
                entry = tarfile.TarInfo(f"package/{file}")
                entry.size = len(files[file])
                archive.addfile(entry, io.BytesIO(files[file].encode()))
        self._list(json.loads(files["package.json"]), packed.getvalue())

    def publish(self, folder):
        """What the real tool packs there."""
        with tempfile.TemporaryDirectory() as out:
            self._run(f"npm pack --silent --pack-destination {out}", folder)
            self._list(json.loads((folder / "package.json").read_text()), next(Path(out).iterdir()).read_bytes())

    def _list(self, manifest, content):
        name, version = manifest["name"], manifest["version"]
        tarball = f"-/{name}-{version}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
        dist = {"tarball": f"{self.url}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz", "integrity": integrity}
        listing = json.loads((self.registry / name).read_text()) if (self.registry / name).exists() else {}
        listing |= {"name": name, "dist-tags": {"latest": version}}
        listing.setdefault("versions", {})[version] = manifest | {"dist": dist}
        listing.setdefault("time", {}).update({version: self.publishing_time, "modified": self.publishing_time})
        write(self.registry, {tarball: content, name: json.dumps(listing)})

    def test_id(self, repo, test):
        return f"test.js > {test}"


class Go(Ecosystem):
    name = "go"
    lock_command = "go mod tidy"

    def switch_on(self):
        self.machine.install(tools.conda_tool("go-nocgo=1.26.3") / "go")
        # The standard library takes half a minute to compile, so tests share the build cache.
        (builds := tools.CACHE / "go-build").mkdir(exist_ok=True)
        self.machine.let_repos_write(builds, env={"GOCACHE": str(builds)})
        shared = {"GOCACHE": builds, "GOFLAGS": "-modcacherw", "CGO_ENABLED": "0"}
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


class Bundler(Ecosystem):
    name = "gem"
    lock_command = "bundle lock"

    def switch_on(self):
        write(self.registry, {"versions": "created_at: 2020-01-01\n---\n"})
        return {"BUNDLE_RETRY": 0, "PATH": f"{self.machine.env['PATH']}:{tools.conda_tool('ruby=4.0.6')}"}

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs = needs or {}
        asked = "".join(f'  s.add_dependency "{other}", "~> {old[:-2]}", ">= {old}"\n' for other, old in needs.items())
        cases = "".join(f"  def test_{t} = assert_equal({n}, total_of_{name})\n" for t, n in (tests or {}).items())
        return {
            "Gemfile": f'source "{self.url}"\ngemspec\n',
            f"{name}.gemspec": f'Gem::Specification.new "{name}", "{version}" do |s|\n  s.summary = "A toy"\n'
            f'  s.authors = ["dev"]\n  s.files = ["lib/{name}.rb"]\n{asked}end\n',
            f"lib/{name}.rb": "".join(f'require "{other}"\n' for other in needs)
            + f"def total_of_{name} = {_sum(number, 'total_of_{}', needs)}\n",
            # Minitest comes with Ruby, and so is in no registry here.
            "test/total_test.rb": '$: << Dir["#{Gem.default_dir}/gems/minitest-*/lib"].first\n'
            f'require "minitest/autorun"\nrequire "{name}"\nclass Total < Minitest::Test\n'
            f"  def test_runs = total_of_{name}\n{cases}end\n",
        }

    def release(self, name, version="1.0.0", **spec):
        with tempfile.TemporaryDirectory() as folder:
            write(folder, self.files(name, version, **spec))
            (gem := self.registry / f"gems/{name}-{version}.gem").parent.mkdir(exist_ok=True)
            self._run(f"gem build --output {gem}", folder)
        needs = ",".join(f"{other}:~> {old[:-2]}&>= {old}" for other, old in (spec.get("needs") or {}).items())
        info, versions = self.registry / "info" / name, self.registry / "versions"
        line = f"{version} {needs}|checksum:{hashlib.sha256(gem.read_bytes()).hexdigest()}\n"
        write(self.registry, {f"info/{name}": (info.read_text() if info.exists() else "---\n") + line})
        versions.write_text(f"{versions.read_text()}{name} {version} {hashlib.md5(info.read_bytes()).hexdigest()}\n")

    def test_id(self, repo, test):
        return f"Total#test_{test}"


class Composer(Ecosystem):
    name = "composer"
    lock_command = "composer update --no-install"

    def switch_on(self):
        for program in ("php", "composer", "phpunit"):
            self.machine.install(tools.system_program(program))
        own = {"repositories": [{"type": "composer", "url": self.url}, {"packagist": False}]}
        write(self.machine.root, {"composer/config.json": json.dumps(own | {"config": {"secure-http": False}})})
        write(self.registry, {"packages.json": json.dumps({"metadata-url": "/p2/%package%.json"})})
        return {"COMPOSER_HOME": self.machine.root / "composer", "COMPOSER_ALLOW_SUPERUSER": 1, "COMPOSER_NO_AUDIT": 1}

    def package_name(self, name):
        return f"acme/{name}"

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs = needs or {}
        manifest = {"name": f"acme/{name}", "version": version, "autoload": {"files": ["src/total.php"]}}
        manifest |= {"require": {f"acme/{other}": f"^{oldest}" for other, oldest in needs.items()}} if needs else {}
        checks = {"runs": f"total_of_{name}()", **(tests or {})}
        cases = (f"function test_{t}() {{ $this->assertSame({n}, total_of_{name}()); }}\n" for t, n in checks.items())
        return {
            "composer.json": json.dumps(manifest, indent=2),
            "src/total.php": f"<?php function total_of_{name}() {{ return {_sum(number, 'total_of_{}()', needs)}; }}\n",
            "phpunit.xml": '<phpunit bootstrap="vendor/autoload.php"><testsuite name="all"><directory>tests</directory>'
            "</testsuite></phpunit>",
            "tests/TotalTest.php": "<?php class TotalTest extends PHPUnit\\Framework\\TestCase {\n"
            f"{''.join(cases)}}}\n",
        }

    def release(self, name, version="1.0.0", **spec):
        files, index = self.files(name, version, **spec), self.registry / f"p2/acme/{name}.json"
        entry = json.loads(files["composer.json"]) | {
            "dist": {"type": "zip", "url": f"{self.url}/{name}-{version}.zip"}
        }
        earlier = json.loads(index.read_text())["packages"][f"acme/{name}"] if index.exists() else []
        write(self.registry, {f"{name}-{version}.zip": _zipped(files)})
        write(index.parent, {index.name: json.dumps({"packages": {f"acme/{name}": [entry, *earlier]}})})

    def test_id(self, repo, test):
        return f"TotalTest::test_{test}"


class NuGet(Ecosystem):
    """The SDK has no test framework, so a program stands in for one. It prints what VSTest prints."""

    name = "nuget"
    lock_command = "dotnet restore --use-lock-file"

    def switch_on(self):
        self.machine.install(tools.conda_tool("dotnet-sdk=10.0.401").parent / "lib/dotnet/dotnet")
        self._take_from(self.registry)
        quiet = ("DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_NOLOGO", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT")
        quiet += ("MSBUILDDISABLENODEREUSE", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE")
        off = ("NuGetAudit", "UseAppHost", "UseSharedCompilation", "DOTNET_GENERATE_ASPNET_CERTIFICATE")
        return dict.fromkeys(quiet, "true") | dict.fromkeys(off, "false")

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs, tests = needs or {}, {"runs": "Total()", **(tests or {})}
        asked = "".join(f'<PackageReference Include="{other}" Version="{old}" />' for other, old in needs.items())
        checks = "".join(
            f'if (Total() != {n}) {{ failed++; System.Console.WriteLine("  Failed test_{t} [1 ms]"); }}\n'
            for t, n in tests.items()
        )
        ending = f"Passed!  - Failed: {{failed}}, Passed: {{{len(tests)} - failed}}, Skipped: 0"
        return {
            ".gitignore": "bin/\nobj/\n",
            f"{name}.csproj": '<Project Sdk="Microsoft.NET.Sdk">'
            "<PropertyGroup><TargetFramework>net10.0</TargetFramework>"
            f"<OutputType>Exe</OutputType><IsPackable>true</IsPackable><Version>{version}</Version></PropertyGroup>"
            f"<ItemGroup>{asked}</ItemGroup></Project>",
            "Directory.Build.rsp": "-verbosity:minimal -terminalLogger:off",
            "Directory.Build.targets": '<Project><Target Name="Tests" AfterTargets="VSTest" DependsOnTargets="Build">'
            '<Exec Command="dotnet $(TargetPath)" /></Target></Project>',
            "Total.cs": f"public class Of_{name} {{\n"
            f"public static int Total() => {_sum(number, 'Of_{}.Total()', needs)};\n"
            f"static int Main() {{ var failed = 0;\n{checks}"
            f'System.Console.WriteLine($"{ending}"); return failed; }} }}\n',
        }

    def release(self, name, version="1.0.0", **spec):
        with tempfile.TemporaryDirectory() as folder:
            write(folder, self.files(name, version, **spec))
            self._run(f"dotnet pack --output {self.registry}", folder)

    def answer_only(self, status):
        super().answer_only(status)
        self._take_from(f"{self.url}/index.json")

    def _take_from(self, feed):
        source = f'<add key="feed" value="{feed}" allowInsecureConnections="true" />'
        config = f"<configuration><packageSources><clear />{source}</packageSources></configuration>"
        write(self.machine.root, {".nuget/NuGet/NuGet.Config": config})

    def test_id(self, repo, test):
        return f"test_{test}"


class Maven(Ecosystem):
    """The toys come from loopback, and all else from Debian's folder of artifacts."""

    name = "maven"
    DEBIAN = Path("/usr/share/maven-repo")
    PLUGINS = ("compiler", "resources", "jar", "install", "surefire")

    def switch_on(self):
        for needed in (*(f"org/apache/maven/plugins/maven-{one}-plugin" for one in self.PLUGINS), "junit/junit/4.x"):
            if not (self.DEBIAN / needed).is_dir():
                tools.unavailable(f"{self.DEBIAN} lacks {needed}; CONTRIBUTING.md names Debian's packages")
        self.programs = tools.conda_tool("maven=3.9.16", "gradle=9.3.1", "openjdk=21")
        for program in ("java", "mvn", "gradle"):
            self.machine.install(self.programs / program)
        home, debian = self.machine.root, self.DEBIAN.as_uri()
        mirror = f"<mirrors><mirror><id>debian</id><mirrorOf>*,!toys</mirrorOf><url>{debian}</url></mirror></mirrors>"
        toys = f"<repositories><repository><id>toys</id><url>{self.url}</url></repository></repositories>"
        profile = f"<profiles><profile><id>toys</id>{toys}</profile></profiles>"
        active = "<activeProfiles><activeProfile>toys</activeProfile></activeProfiles>"
        plugins = f"beforeSettings {{ it.pluginManagement.repositories.maven {{ url = '{debian}' }} }}"
        settings = f"<settings>{mirror}{profile}{active}</settings>"
        write(home, {".m2/settings.xml": settings, ".gradle/init.d/mirror.gradle": plugins})
        (home / ".gradle/caches").mkdir()
        for name in ("9.3.1", "jars-9"):  # Compiled scripts, which take most of a short run.
            (shared := tools.CACHE / "gradle-caches" / name).mkdir(parents=True, exist_ok=True)
            (home / ".gradle/caches" / name).symlink_to(shared)
        # Java finds the home folder without asking the environment. The rest makes short runs cheaper.
        options = f"-Duser.home={home} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        options += " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
        return {"JAVA_HOME": self.programs.parent / "lib/jvm", "JAVA_TOOL_OPTIONS": options}

    def package_name(self, name):
        return f"acme:{name}"

    def files(self, name, version="1.0.0", number=1, needs=None, tests=None):
        needs = needs or {}
        checks = {"runs": f"{name}.Total.of()", **(tests or {})}
        cases = (
            f"@Test public void test_{t}() {{ Assert.assertEquals({n}, Total.of()); }}\n" for t, n in checks.items()
        )
        return self.manifests(name, version, needs) | {
            f"src/main/java/{name}/Total.java": f"package {name};\npublic class Total {{\n"
            f"public static int of() {{ return {_sum(number, '{}.Total.of()', needs)}; }}\n}}\n",
            f"src/test/java/{name}/TotalTest.java": f"package {name};\nimport org.junit.*;\n"
            f"public class TotalTest {{\n{''.join(cases)}}}\n",
        }

    def manifests(self, name, version, needs):
        return {"pom.xml": self.pom(name, version, needs)}

    def pom(self, name, version, needs, more=""):
        def ids(group, name, version):
            return f"<groupId>{group}</groupId><artifactId>{name}</artifactId>" + (
                version and f"<version>{version}</version>"
            )

        def plugin(name):
            poms = self.DEBIAN.glob(f"org/apache/maven/plugins/{name}/*/*.pom")
            newest = max((pom.parent.name for pom in poms), key=lambda one: list(map(int, one.split("."))))
            return f"<plugin>{ids('org.apache.maven.plugins', name, newest)}</plugin>\n"

        uses = [*(ids("acme", *need) for need in needs.items()), ids("junit", "junit", "4.x") + "<scope>test</scope>"]
        return (
            f"<project><modelVersion>4.0.0</modelVersion>{ids('acme', name, version)}{more}\n<properties>"
            "<maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>"
            "</properties>\n<dependencies>\n"
            + "".join(f"<dependency>{use}</dependency>\n" for use in uses)
            + "</dependencies>\n<build><plugins>\n"
            + "".join(plugin(f"maven-{one}-plugin") for one in self.PLUGINS)
            + "</plugins></build></project>\n"
        )

    def release(self, name, version="1.0.0", **spec):
        source, place = f"src/main/java/{name}/Total.java", self.registry / "acme" / name
        with tempfile.TemporaryDirectory() as folder:
            write(folder, {source: self.files(name, version, **spec)[source]})
            released = os.pathsep.join([".", *map(str, self.registry.rglob("*.jar"))])
            self._run(f"{self.programs}/javac --release 17 -cp {released} -d . {source}", folder)
            jar = _zipped({f"{name}/Total.class": Path(folder, name, "Total.class").read_bytes()})
        stem = f"{version}/{name}-{version}"
        write(place, {f"{stem}.jar": jar, f"{stem}.pom": self.pom(name, version, spec.get("needs") or {})})
        versions = "".join(f"<version>{one.parent.name}</version>" for one in place.glob("*/*.pom"))
        write(
            place,
            {"maven-metadata.xml": f"<metadata><versioning><versions>{versions}</versions></versioning></metadata>"},
        )

    def test_id(self, repo, test):
        return f"{repo}.TotalTest.test_{test}"


class Gradle(Maven):
    lock_command = "gradle --no-daemon dependencies --write-locks && rm -rf .gradle build"

    def manifests(self, name, version, needs):
        uses = "".join(f"  api 'acme:{other}{oldest and ':'}{oldest}'\n" for other, oldest in needs.items())
        return {
            "settings.gradle": f"rootProject.name = '{name}'\n",
            "build.gradle": f"plugins {{ id 'java-library' }}\ngroup = 'acme'\nversion = '{version}'\n"
            f"repositories {{\n  maven {{ url = '{self.url}'; content {{ includeGroup 'acme' }} }}\n"
            f"  maven {{ url = '{self.DEBIAN.as_uri()}' }}\n}}\ndependencyLocking {{ lockAllConfigurations() }}\n"
            f"dependencies {{\n{uses}  testImplementation 'junit:junit:4.x'\n}}\n",
        }


TOOLS = dict.fromkeys(("uv", "pip", "poetry"), Python) | dict.fromkeys(NODE_CLIENTS, Node)
TOOLS |= {"go": Go, "cargo": Cargo, "bundler": Bundler, "composer": Composer, "nuget": NuGet}
TOOLS |= {"maven": Maven, "gradle": Gradle}
ONLY_IN_FULL = ("npm11", "pnpm11", "maven", "gradle", "bundler", "composer", "nuget")
"""The versions between the oldest and the newest, and the toolchains that `make test` has no time for."""


def cases(*names):
    """Parameters for these tools, or for all."""
    return [pytest.param(name, marks=[pytest.mark.exhaustive] * (name in ONLY_IN_FULL)) for name in names or TOOLS]


def _sum(number, call, needs):
    return " + ".join([str(number), *map(call.format, needs)])


def _zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()
