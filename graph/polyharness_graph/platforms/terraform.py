"""The modules that Terraform, OpenTofu and Terragrunt files call."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import parse_qs

from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.formats.text import Lines, UnreadableError
from polyharness_graph.model import Consumes, Produces
from polyharness_graph.platforms.remotes import hosted_name, remote_name, without_login

ECOSYSTEM = "terraform"
_STRING = r'"(?:\\.|\$\{(?:"[^"\n]*"|[^}\n]|(?!))*+\}|[^"\\\n]|(?!))*+"'
_TOKEN = re.compile(
    r"(?:#|//)[^\n]*|/\*.*?(?:\*/|\Z)|<<-?(?P<end>\w+)\n.*?(?:^\s*(?P=end)$|\Z)"
    r'|(?P<block>\b(?:module\s+"?[\w-]+"?|terraform)\s*\{)'
    rf"|\b(?P<key>source|version)\s*=\s*(?P<value>{_STRING})|{_STRING}|(?P<brace>[{{}}])",
    re.DOTALL | re.MULTILINE,
)
_GIT_SOURCE = re.compile(r"git::|git@|github\.com/|bitbucket\.org/")
_REGISTRY_SOURCE = re.compile(r"(?:registry\.(?:terraform|opentofu)\.\w+/)?((?:[\w.:-]+/)?[\w-]+/[\w-]+/\w+)")
_MODULE_REPO = re.compile(r"(?P<owner>[^/]+)/terraform-(?P<provider>[a-z0-9]+)-(?P<name>[^/]+)")


class ModuleCall(NamedTuple):
    source: str
    version: str
    line: int


def read(files: Files) -> Iterator[Consumes | Produces]:
    paths = files.named("*.tf", "*.tofu", "terragrunt.hcl")
    at_root = [path for path in paths if "/" not in path]
    if at_root and (repo := _MODULE_REPO.fullmatch(hosted_name(files.repo, files.url))):
        manifest = "main.tf" if "main.tf" in at_root else at_root[0]
        yield Produces(files.repo, manifest, 1, ECOSYSTEM, f"{repo['owner']}/{repo['name']}/{repo['provider']}")
    for path in paths:
        yield from filter(None, (_consumes(files, path, call) for call in files.parse(path, parse) or ()))


def parse(text: str) -> list[ModuleCall]:
    if "source" not in text:
        return []
    calls, lines, depth, opened = [], Lines(text), 0, 0
    settings: dict[str, re.Match[str]] | None = None
    for token in _TOKEN.finditer(text):
        if token["block"] or token["brace"] == "{":
            if depth == 0:
                settings, opened = {} if token["block"] else None, token.start()
            depth += 1
        elif token["key"] and depth == 1 and settings is not None:
            settings[token["key"]] = token
        elif token["brace"] and (depth := depth - 1) == 0 and settings and (source := settings.get("source")):
            version = settings["version"]["value"][1:-1] if "version" in settings else ""
            calls.append(ModuleCall(source["value"][1:-1], version, lines.at(source.start())))
    if depth:
        raise UnreadableError("not valid HCL: the braces do not match", lines.at(opened))
    return calls


def _consumes(files: Files, path: str, call: ModuleCall) -> Consumes | None:
    address, _, query = call.source.partition("?")
    options = {name: values[0] for name, values in parse_qs(query).items()}
    row = (files.repo, path, call.line, ECOSYSTEM)
    if address.startswith(("./", "../")):
        folder = folder_from_root(path, address)
        if not folder.startswith("../"):
            return None
        return Consumes(*row, posixpath.basename(folder), "", origin="path", location=folder)
    address = re.split(r"(?<![:/])//", re.sub(r"^tfr:/+", "", address))[0]  # What follows is a folder inside it.
    if _GIT_SOURCE.match(address):
        url = without_login(address.removeprefix("git::"))
        url, ref = url if ":" in url else f"https://{url}", options.get("ref", "")
        return Consumes(*row, remote_name(url), ref, locked=(ref,) if ref else (), origin="git", location=url)
    if module := _REGISTRY_SOURCE.fullmatch(address):
        return Consumes(*row, module[1].lower(), call.version or options.get("version", ""))
    return None
