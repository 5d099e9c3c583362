"""The manifests and lockfiles of ecosystems that are not read. Their words are kept, to say who may use a package."""

import re
from collections.abc import Iterable, Iterator

from polyharness_graph.board import Board, Steps
from polyharness_graph.files import Files
from polyharness_graph.model import Fact, Problem

ECOSYSTEM = "unread"
STEPS: Steps = ()

Words = dict[str, int]
"""Each with the first line that holds it."""
Unread = dict[str, tuple[str, Words]]
"""By path, with the name of its ecosystem."""

_FILES = {
    "sbt": ("*.sbt",),
    "Mill": ("build.sc", "build.mill"),
    "Bazel": ("MODULE.bazel", "*.MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel", "maven_install.json"),
    "Buck": (".buckconfig",),
    "Pants": ("pants.toml",),
    "Ivy": ("ivy.xml",),
    "Clojure": ("deps.edn", "project.clj", "shadow-cljs.edn", "bb.edn"),
    "Deno": ("deno.json", "deno.jsonc", "deno.lock", "jsr.json", "import_map.json"),
    "Bower": ("bower.json",),
    "conda": ("environment.y*ml", "environment[-_.]*.y*ml", "conda-lock.yml", "meta.yaml", "pixi.toml", "pixi.lock"),
    "Conan": ("conanfile.txt", "conanfile.py", "conan.lock"),
    "vcpkg": ("vcpkg.json",),
    "Meson": ("*.wrap",),
    "PlatformIO": ("platformio.ini",),
    "CocoaPods": ("Podfile", "Podfile.lock", "*.podspec", "*.podspec.json"),
    "Carthage": ("Cartfile", "Cartfile.resolved"),
    "Paket": ("paket.dependencies", "paket.lock"),
    "Unity": ("packages-lock.json",),
    "rebar3": ("rebar.config", "rebar.lock"),
    "Gleam": ("gleam.toml",),
    "Cabal": ("*.cabal", "cabal.project.freeze", "stack.yaml"),
    "opam": ("*.opam", "dune-project"),
    "Elm": ("elm.json",),
    "CRAN": ("DESCRIPTION", "renv.lock"),
    "Julia": ("Project.toml", "Manifest.toml"),
    "CPAN": ("cpanfile", "cpanfile.snapshot", "Makefile.PL", "Build.PL"),
    "LuaRocks": ("*.rockspec",),
    "Nix": ("flake.nix", "flake.lock"),
    "Zig": ("build.zig.zon",),
    "Nimble": ("*.nimble",),
    "Shards": ("shard.yml", "shard.lock"),
    "dub": ("dub.json", "dub.sdl"),
    "dep and Glide": ("Gopkg.toml", "Gopkg.lock", "glide.yaml", "glide.lock", "Godeps.json"),
    "Chef": ("Berksfile",),
    "Puppet": ("Puppetfile",),
    "Ansible Galaxy": ("galaxy.yml",),
}
# Files of other kinds have these names too. Such a file is one of the ecosystem's only if it holds this word.
_SIGNS = {
    "environment": "dependencies",
    "meta.yaml": "requirements",
    "description": "package",
    "project.toml": "deps",
    "manifest.toml": "uuid",
    "stack.yaml": "resolver",
}
_WORD = re.compile(r"(?<![\w.+-])[A-Za-z][\w+-]{0,79}+(?:\.[A-Za-z][\w+-]{0,39}+)*")
_ABOUT_A_LOGIN = re.compile(r"(?i)(password|passwd|secret|token|credentials?)\W{0,3}[:=(]|://[^/\s]*:[^/\s]*@")
_MOST_WORDS = 20_000


def collect(files: Files) -> Unread:
    found: Unread = {}
    for ecosystem, patterns in (
        _FILES.items() if files.named(*(one for some in _FILES.values() for one in some)) else ()
    ):
        for path in files.named(*patterns):
            words, name = files.parse(path, parse_words, quiet=True), path.rpartition("/")[2].lower()
            signs = (word for start, word in _SIGNS.items() if name.startswith(start))
            if words is None or all(word in words for word in signs):
                found[path] = (ecosystem, words or {})
    return found


def link(repo: str, unread: Unread, _: Board) -> Iterator[Fact]:
    for path, (ecosystem, _words) in unread.items():
        yield Problem(repo, path, None, f"{ecosystem} is not read", ecosystem, "unread")


def parse_words(text: str) -> Words:
    words: Words = {}
    for number, line in enumerate(text.split("\n"), start=1):
        for word in () if _ABOUT_A_LOGIN.search(line) or len(words) > _MOST_WORDS else _words_in(line):
            words.setdefault(word, number)
    return words


def line_naming(words: Words, packages: Iterable[str]) -> int | None:
    """Each ecosystem joins the parts of a name in its own way. A Scala artifact's ends in its compiler's version."""
    for package in packages:
        parts = _words_in(re.sub(r"_\d[\d.]*$", "", package))
        if parts and all(part in words for part in parts):
            return words[parts[-1]]
    return None


def _words_in(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("_", "-"))
