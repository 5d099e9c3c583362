"""Technical English that every machine has: the docstrings of Python's standard library."""

import ast
import random
import re
import sysconfig
from dataclasses import dataclass
from pathlib import Path

_PACKAGES = ("asyncio", "email", "http", "importlib", "logging", "multiprocessing", "unittest", "urllib", "xml")


@dataclass(frozen=True)
class Docstring:
    package: str
    path: str
    name: str
    summary: str
    details: str


def docstrings(count: int) -> list[Docstring]:
    """Those with a summary and then a paragraph or more, drawn with a fixed seed."""
    root, found = Path(sysconfig.get_path("stdlib")), {}
    for package in _PACKAGES:
        for path in sorted(file for file in (root / package).rglob("*.py") if "test" not in file.parts[-3:-1]):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                    summary, _, details = (ast.get_docstring(node) or "").partition("\n\n")
                    if len(summary.split()) >= 5 and len(details.split()) >= 15:
                        texts = (" ".join(text.split())[:1000] for text in (summary, details))
                        found[summary] = Docstring(package, str(path.relative_to(root)), node.name, *texts)
    return random.Random(7).sample(list(found.values()), min(count, len(found)))


def sentences(count: int) -> list[str]:
    """Whole ones, from all its docstrings and comments, drawn with a fixed seed."""
    root, found = Path(sysconfig.get_path("stdlib")), set()
    for path in root.rglob("*.py"):
        if {"test", "tests", "idle_test", "site-packages"}.isdisjoint(path.relative_to(root).parts):
            for parts in re.findall(
                r'"""((?s:.*?))"""|((?:^ *# .*\n)+)', path.read_text(errors="replace"), re.MULTILINE
            ):
                found.update(re.split(r"(?<=\.) ", " ".join("".join(parts).replace("#", " ").split())))
    whole = sorted(one for one in found if re.fullmatch(r"[A-Z][\w ,;:'()-]{40,250}\.", one))
    return random.Random(7).sample(whole, count)
