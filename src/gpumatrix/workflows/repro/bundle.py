"""Flattens code from several of our modules into one file, keeping only what is reached.

A script is then the very code that the probe ran, with no second copy to keep in step.
"""

import ast
from collections.abc import Collection, Iterator

from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.workflows.repro.modules import IMPORTS, Module, Symbol, bound_by, read_module

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Bundle:
    """`members` are reached by getattr alone: methods, and functions of a module passed whole."""

    def __init__(self, main: str, members: Collection[str]) -> None:
        self._main = Module("__main__").read(main, "")
        self._body = [node for node in ast.parse(main).body if not isinstance(node, IMPORTS)]
        self._members, self.attributes = members, set(members)
        self.locals = bound_by(ast.parse(main))
        self._names: dict[Symbol, str] = {}

    def text(self) -> str:
        # A method that is kept can reach more, so this goes on until nothing is added.
        while True:
            before = len(self.attributes), len(self.locals)
            self._names, self._output = {}, dict[int, str]()
            self.imports, self._setup = set[str](), dict[str, None]()
            main = "\n".join(self._rewritten(self._main, node) for node in self._body)
            if before == (len(self.attributes), len(self.locals)):
                break
        early = ["import os", *self._setup] if self._setup else []
        head = "\n".join([*early, *sorted(self.imports, key=lambda line: (line[0] == "f", line))])
        return "\n\n\n".join([head, *self._output.values(), main]) + "\n"

    def _rewritten(self, module: Module, node: ast.stmt) -> str:
        fresh = ast.parse(ast.unparse(node))
        return ast.unparse(ast.fix_missing_locations(_Flattener(self, module).visit(fresh)))

    def name_of(self, symbol: Symbol) -> str:
        """The symbol's name in the bundle, to which it is added with all that it uses."""
        module, name = read_module(symbol[0]), symbol[1]
        if name in module.ours:
            return self.name_of(module.ours[name])
        if symbol not in self._names:
            taken = {*self._names.values(), *self.locals, *module.foreign, *FRAMEWORKS}
            longer = (f"{'_'.join(symbol[0].split('.')[-n:])}_{name}" for n in (1, 2, 3))
            self._names[symbol] = next(n for n in (name, *longer) if n not in taken)
            self._setup |= dict.fromkeys(map(ast.unparse, module.setup))
            node = module.definitions[name]
            self._output[id(node)] = self._rewritten(module, node)
        return self._names[symbol]

    def namespace(self, module: str) -> Iterator[str]:
        for name in self._members:
            if name in read_module(module).definitions:
                yield f"{name}={self.name_of((module, name))}"


class _Flattener(ast.NodeTransformer):
    def __init__(self, bundle: Bundle, module: Module) -> None:
        self._bundle, self._module = bundle, module
        self._local: set[str] = set()
        self._depth = 0

    def _is_module(self, node: ast.AST) -> str:
        named = node.id if isinstance(node, ast.Name) and node.id not in self._local else ""
        module, name = self._module.ours.get(named, ("", ""))
        return "" if name else module

    def visit(self, node: ast.AST) -> ast.AST:
        outer = self._local
        if isinstance(node, _SCOPES):
            self._local = outer | bound_by(node)
            self._bundle.locals |= self._local
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            if self._depth == 0:
                node.name = self._bundle.name_of((self._module.name, node.name))
            self._slim(node)
        nests = isinstance(node, ast.FunctionDef | ast.ClassDef)
        self._depth += nests
        result: ast.AST = super().visit(node)
        self._depth -= nests
        self._local = outer
        return result

    def _slim(self, node: ast.FunctionDef | ast.ClassDef) -> None:
        """Drop annotations, imports of our own, and the members that nothing uses."""

        def needed(item: ast.stmt) -> bool:
            if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant):
                return False
            if isinstance(node, ast.FunctionDef) or isinstance(item, ast.AnnAssign):
                return True
            if "abstractmethod" in map(ast.unparse, getattr(item, "decorator_list", [])):
                return False
            names = {item.name} if isinstance(item, ast.FunctionDef) else bound_by(item)
            return any(name in self._bundle.attributes or name.endswith("_") for name in names)

        node.body = list(filter(needed, node.body)) or [ast.Pass()]
        if isinstance(node, ast.FunctionDef):
            node.returns = None

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object", ast.Load())
        return self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        return ast.Pass() if node.level else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if module := self._is_module(node.value):
            return ast.Name(self._bundle.name_of((module, node.attr)))
        if getattr(node.value, "id", "") not in self._module.foreign:
            self._bundle.attributes.add(node.attr)
        self.generic_visit(node)
        if node.attr == "mT":  # NumPy 1 lacks it.
            return ast.parse(f"({ast.unparse(node.value)}).swapaxes(-1, -2)", mode="eval").body
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        module = self._module
        if node.id in self._local or (self._depth and isinstance(node.ctx, ast.Store)):
            return node
        if whole := self._is_module(node):
            self._bundle.imports.add("from types import SimpleNamespace")
            members = ", ".join(self._bundle.namespace(whole))
            return ast.parse(f"SimpleNamespace({members})", mode="eval").body
        if node.id in module.foreign:
            self._bundle.imports.add(module.foreign[node.id])
        elif node.id in module.ours:
            return ast.Name(self._bundle.name_of(module.ours[node.id]))
        elif node.id in module.definitions and module.name != "__main__":
            return ast.Name(self._bundle.name_of((module.name, node.id)))
        return node
