"""Reads our modules as source, because an adapter cannot be imported without its framework."""

import ast
from dataclasses import dataclass, field
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import gpumatrix

_ROOT = Path(gpumatrix.__file__).parent.parent
IMPORTS = (ast.Import, ast.ImportFrom)

Symbol = tuple[str, str]  # A module and a name in it.


def _file(module: str) -> Path | None:
    path = _ROOT.joinpath(*module.split("."))
    return next((f for f in (path / "__init__.py", path.with_suffix(".py")) if f.is_file()), None)


def bound_by(node: ast.AST) -> set[str]:
    """The names that a statement or a function binds, at any depth."""
    found = list(ast.walk(node))
    stored = {n.id for n in found if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {n.arg for n in found if isinstance(n, ast.arg)}


def imports_of(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    """For each name that the statement gives, an import of that alone."""
    fields = dict(ast.iter_fields(node))
    return {
        alias.asname or alias.name.partition(".")[0]: ast.unparse(
            type(node)(**{**fields, "names": [alias]})
        )
        for alias in node.names
    }


@dataclass
class Module:
    name: str
    definitions: dict[str, ast.stmt] = field(default_factory=dict)
    ours: dict[str, Symbol] = field(default_factory=dict)  # An empty name: the module itself.
    foreign: dict[str, str] = field(default_factory=dict)  # The import that gives each name.
    setup: list[ast.Expr] = field(default_factory=list)  # Statements that must precede imports.

    def read(self, source: str, package: str) -> "Module":
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names if origin.startswith("gpumatrix") else []:
                    inner = f"{origin}.{alias.name}"
                    self.ours[alias.name] = (inner, "") if _file(inner) else (origin, alias.name)
        for node in tree.body:
            if isinstance(node, IMPORTS):
                if not any(alias.name in self.ours for alias in node.names):
                    self.foreign |= imports_of(node)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self.definitions[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                self.definitions |= dict.fromkeys(bound_by(ast.Tuple([*targets])), node)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                self.setup.append(node)
        return self


@cache
def read_module(name: str) -> Module:
    file = _file(name)
    assert file, name
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    return Module(name).read(file.read_text("utf-8"), package)
