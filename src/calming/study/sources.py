"""Digests of the code that a stage runs, found from import statements without importing."""

import ast
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple


def digest(*parts: Any) -> str:
    """A short name for any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    """The digest of all files under a folder, but hidden ones and Python's bytecode."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = [n for n in names if not any(p.startswith((".", "__pycache__")) for p in n.parts)]
    return digest([(name, file_digest(folder / name)) for name in kept])


class Module(NamedTuple):
    code: str
    """A digest that comments, docstrings and layout do not change."""
    imports: frozenset[str]


class Sources:
    """The modules of the package in a folder."""

    def __init__(self, package: Path) -> None:
        self._paths = {
            ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(
                ".__init__"
            ): path
            for path in sorted(package.rglob("*.py"))
        }
        self._package = package
        self._parsed: dict[Path, Module] = {}

    def under(self, *packages: str) -> list[str]:
        return [name for name in self._paths if name.startswith(packages)]

    def parse(self, path: Path) -> Module:
        """Any Python file, with those of the package's modules that it imports anywhere."""
        if path not in self._parsed:
            tree = ast.parse(path.read_bytes(), path)
            imports: set[str] = set()
            for node in ast.walk(tree):
                if isinstance(node, ast.Import):
                    imports.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    imports.update(self._imported(node, path))
                elif isinstance(body := getattr(node, "body", None), list):
                    body[:] = [statement for statement in body if not _is_text(statement)]
            known = frozenset(imports & self._paths.keys())
            self._parsed[path] = Module(digest(ast.dump(tree)), known)
        return self._parsed[path]

    def _imported(self, node: ast.ImportFrom, path: Path) -> list[str]:
        anchor = (
            path.parents[node.level - 1].relative_to(self._package.parent) if node.level else ""
        )
        base = ".".join(filter(None, [*Path(anchor).parts, node.module]))
        members = [f"{base}.{alias.name}" for alias in node.names]
        return [member if member in self._paths else base for member in members]

    def closure(self, roots: Iterable[str], without: tuple[str, ...] = ()) -> list[str]:
        """The modules that `roots` reach, not entering the packages `without`."""
        found: set[str] = set()
        waiting = set(roots) & self._paths.keys()
        while waiting:
            name = waiting.pop()
            if not name.startswith(without):
                found.add(name)
                waiting |= self.parse(self._paths[name]).imports - found
        return sorted(found)

    def digest(self, roots: Iterable[str], without: tuple[str, ...] = ()) -> str:
        return digest([(n, self.parse(self._paths[n]).code) for n in self.closure(roots, without)])


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
