"""Runs our source on what a probe fixes, and writes down the rest: the framework's own calls.

Branches are decided, loops unrolled and our functions inlined. Code that it cannot follow raises.
"""

import ast
import builtins
import contextlib
import copy
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gpumatrix.workflows.repro import unknowns
from gpumatrix.workflows.repro.draft import Draft, compound
from gpumatrix.workflows.repro.modules import Module, imports_of, read_module
from gpumatrix.workflows.repro.unknowns import Facts, Unknown, facts_of, unknown

# Functions without effects, which run at once when their arguments are known.
_PURE: dict[str, Any] = {
    **vars(builtins),
    "contextlib.nullcontext": contextlib.nullcontext,
    "functools.partial": functools.partial,
    "re.findall": re.findall,
}
_NO_RESULT = object()


class Scope(dict[str, Any]):
    def __init__(self, outer: Callable[[str], Any], /, **names: Any) -> None:
        super().__init__(names)
        self._outer = outer

    def __missing__(self, name: str) -> Any:
        return self._outer(name)

    def inner(self, /, **names: Any) -> "Scope":
        return Scope(self.__getitem__, **names)


@dataclass(eq=False)
class Function:
    """One of ours. To call it is to inline it."""

    specialiser: "Specialiser"
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    block: list[ast.stmt]  # What was being written when it was defined.

    def __get__(self, instance: object, owner: type) -> Callable[..., Any]:
        return functools.partial(self, instance)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        signature = copy.deepcopy(self.node.args)
        for parameter in (n for n in ast.walk(signature) if isinstance(n, ast.arg)):
            parameter.annotation = None
        given = eval(f"lambda {ast.unparse(signature)}: locals()")(*arguments, **keywords)
        named = {name: self.specialiser.named(value, name) for name, value in given.items()}
        body = self.node.body if isinstance(self.node.body, list) else [ast.Return(self.node.body)]
        result = self.specialiser.run(body, self.scope.inner(**named))
        if result is _NO_RESULT:
            return None
        if isinstance(result, Unknown):
            kept = unknowns.facts_after(getattr(self.node, "name", ""), list(arguments))
            return Unknown(result.code, {**kept, **result.facts})
        return result


class Specialiser(Draft):
    def __init__(self, known: Mapping[str, Any], inputs: Mapping[str, Facts]) -> None:
        """`known` gives the values of some expressions, by their text."""
        super().__init__()
        self.known, self._inputs = dict(known), inputs
        self.imports: dict[str, str] = {}
        self.before_imports: dict[str, None] = {}
        self._globals: dict[tuple[str, str], Any] = {}

    # Functions that the framework calls

    def code(self, value: Any, beside: Iterable[Any] = ()) -> ast.expr:
        if isinstance(value, Function):
            return self.define(value, next((v for v in beside if type(v) is dict), None)).code
        return super().code(value)

    def define(self, function: Function, like: Mapping[str, Any] | None = None) -> Unknown:
        """Writes a function for the framework to call: on arrays `like` these, or on the inputs."""
        node = function.node
        if node.args.vararg or node.args.kwarg or node.args.defaults:
            raise NotImplementedError("The framework decides how many arguments it gets.")
        arrays = {name: facts_of(value) for name, value in (like or {}).items()} or {
            name: facts
            for name, facts in self._inputs.items()
            if name != "dy" or repr(name) in ast.unparse(node)
        }
        parameters = [self.fresh(parameter.arg) for parameter in node.args.args]
        arguments = [
            self.entries(variable, arrays) if "dict[" in ast.unparse(parameter) else variable
            for variable, parameter in zip(parameters, node.args.args, strict=True)
        ]
        with self.nested() as body:
            body.append(ast.Return(self.code(function(*arguments))))
        name = self.fresh(getattr(node, "name", "function"))
        block = self.script if function.block is self.script else self._block
        block.append(compound(f"def {name}({', '.join(map(str, parameters))})", body))
        return name

    # Names

    def find(self, module_name: str, name: str) -> Any:
        module = read_module(module_name)
        if name in module.ours:
            origin, inner = module.ours[name]
            return self.find(origin, inner) if inner else _Namespace(self, read_module(origin))
        if name in module.foreign:
            self.imports[name] = module.foreign[name]
        if name not in module.definitions:
            return unknown(name)
        if (module_name, name) not in self._globals:
            self.before_imports |= dict.fromkeys(map(ast.unparse, module.setup))
            scope = Scope(functools.partial(self.find, module_name))
            self.run([module.definitions[name]], scope)
            self._globals[module_name, name] = scope[name]
        return self._globals[module_name, name]

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = self.named(value, name)
            case ast.Tuple() if isinstance(value, Unknown):
                self.write(f"{self._pattern(target, scope)} = {value}")
            case ast.Tuple(parts):
                for part, item in zip(parts, value, strict=True):
                    self._assign(part, item, scope)
            case ast.Attribute(owner, name):
                arguments = [self._value(owner, scope), name, value]
                self._for_effect(self.call(unknown("setattr"), arguments, {}))
            case ast.Subscript(owner, index):
                container, key = self._value(owner, scope), self._value(index, scope)
                if isinstance(container, Unknown):
                    place = ast.Subscript(container.code, self.code(key))
                    self.write(f"{ast.unparse(place)} = {ast.unparse(self.code(value))}")
                else:
                    container[key] = self.named(value, str(key))
            case _:
                raise NotImplementedError(ast.unparse(target))

    def _pattern(self, target: ast.expr, scope: Scope) -> str:
        """The target, with a fresh variable for each of its names."""
        target = copy.deepcopy(target)
        for name in (n for n in ast.walk(target) if isinstance(n, ast.Name)):
            scope[name.id] = self.fresh(name.id)
            name.id = str(scope[name.id])
        return ast.unparse(target)

    # Statements

    def run(self, body: Iterable[ast.stmt], scope: Scope) -> Any:
        for statement in body:
            if (result := self._step(statement, scope)) is not _NO_RESULT:
                return result
        return _NO_RESULT

    def _step(self, node: ast.stmt, scope: Scope) -> Any:
        match node:
            case ast.Return(value):
                return value and self._value(value, scope)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                if value:
                    self._assign(target, self._value(value, scope), scope)
            case ast.Expr(value):
                self._for_effect(self._value(value, scope))
            case ast.If(_, [ast.Raise()], []):
                pass  # It refuses a stack or a device, and the probe ran on this one.
            case ast.If(test, body, otherwise):
                condition = self._decided(self._value(test, scope))
                match body, otherwise:
                    case [ast.Assign([ast.Name() as name], new)], [] if type(condition) is Unknown:
                        return self._step(ast.Assign([name], ast.IfExp(test, new, name)), scope)
                return self.run(body if condition else otherwise, scope)
            case ast.For(target, items, body, []):
                for item in self._items(self._value(items, scope)):
                    self._assign(target, item, scope)
                    if (result := self.run(body, scope)) is not _NO_RESULT:
                        return result
            case ast.With([ast.withitem(opened, alias)], body):
                if isinstance(manager := self._value(opened, scope), contextlib.nullcontext):
                    return self.run(body, scope)
                head = f"with {ast.unparse(self.code(manager))}"
                head += f" as {self._pattern(alias, scope)}" if alias else ""
                with self.nested() as block:
                    result = self.named(self.run(body, scope), "result")
                self._block += [compound(head, block)] if block else []
                return result
            case ast.Try(body, [], [], last):  # An exception ends the script anyway.
                result = self.named(self.run(body, scope), "result")
                self.run(last, scope)
                return result
            case ast.FunctionDef(name, decorator_list=[] | [ast.Name("abstractmethod")]):
                scope[name] = Function(self, node, scope, self._block)
            case ast.ClassDef(name, bases, decorator_list=[]):
                self.run(node.body, members := scope.inner())
                if any(member.startswith("__") and member != "__init__" for member in members):
                    raise NotImplementedError(f"{name} is an array of our own.")
                for method in (m for m in members.values() if isinstance(m, Function)):
                    method.scope = scope
                parents = (self._value(base, scope) for base in bases)
                scope[name] = type(name, tuple(p for p in parents if type(p) is type), members)
            case ast.ImportFrom(level=0) | ast.Import():
                self.imports |= imports_of(node)
                scope.update({name: unknown(name) for name in imports_of(node)})
            case _:
                raise NotImplementedError(ast.unparse(node))
        return _NO_RESULT

    # Expressions

    def _decided(self, condition: Any) -> Any:
        return (
            self.known.get(str(condition), condition) if type(condition) is Unknown else condition
        )

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        value = functools.partial(self._value, scope=scope)
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return scope[name]
            case ast.Lambda():
                return Function(self, node, scope, self._block)
            case ast.Attribute(owner, name):
                return self._attribute(value(owner), name)
            case ast.Tuple(parts) | ast.List(parts):
                items = self._spread(parts, scope)
                built = tuple(items) if isinstance(node, ast.Tuple) else items
                return Unknown(self.code(built)) if any(map(_is_starred, items)) else built
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return self._merged([{value(k): value(v)} if k else value(v) for k, v in pairs])
            case ast.Call(function, arguments, keywords):
                callee, spread = value(function), self._spread(arguments, scope)
                named = [{k.arg: value(k.value)} if k.arg else value(k.value) for k in keywords]
                return self.call(callee, spread, {**self._merged(named)})
            case ast.IfExp(test, first, second):
                if not isinstance(condition := self._decided(value(test)), Unknown):
                    return value(first if condition else second)
                arms = (self._alone(arm, scope) for arm in (first, second))
                return Unknown(ast.IfExp(condition.code, *arms))
            case ast.BoolOp(junction, [*others, last]):
                for other in map(value, others):
                    if bool(other) == isinstance(junction, ast.Or):
                        return other
                return value(last)
            case ast.JoinedStr(parts):
                pieces = [value(p.value if isinstance(p, ast.FormattedValue) else p) for p in parts]
                if not any(isinstance(piece, Unknown) for piece in pieces):
                    return "".join(map(str, pieces))
                return Unknown(ast.JoinedStr([*map(_in_text, pieces)]))
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, scope)
            case ast.Slice(start, stop, step):
                return slice(*(end and value(end) for end in (start, stop, step)))
            case ast.UnaryOp(sign, operand):
                result = self._operation(lambda x: ast.UnaryOp(sign, x), value(operand))
                return self._decided(result)
            case ast.BinOp(left, operator, right):
                sides = value(left), value(right)
                result = self._operation(lambda x, z: ast.BinOp(x, operator, z), *sides)
                if isinstance(result, Unknown) and isinstance(operator, ast.Mult):
                    return Unknown(result.code, unknowns.facts_of_product(*sides))
                return result
            case ast.Compare(left, [comparison], [right]):
                sides = value(left), value(right)
                if isinstance(comparison, ast.Is | ast.IsNot):
                    return (sides[0] is sides[1]) == isinstance(comparison, ast.Is)
                if "name" in facts_of(sides[0]):
                    sides = unknowns.dtype_name(sides[0]), unknowns.dtype_name(sides[1])
                return self._operation(lambda x, z: ast.Compare(x, [comparison], [z]), *sides)
            case ast.Subscript(owner, index):
                return self._operation(ast.Subscript, value(owner), value(index))
        raise NotImplementedError(ast.unparse(node))

    def _operation(self, build: Callable[..., ast.expr], *operands: Any) -> Any:
        if any(isinstance(operand, Unknown) for operand in operands):
            return Unknown(build(*map(self.code, operands)))
        names = {f"operand{place}": operand for place, operand in enumerate(operands)}
        return eval(ast.unparse(build(*map(ast.Name, names))), names)

    def _alone(self, node: ast.expr, scope: Scope) -> ast.expr:
        """As one expression, since the script may compute it never or many times."""
        with self.nested() as block:
            code = self.code(self._value(node, scope))
        if block:
            raise NotImplementedError(ast.unparse(node))
        return code

    def _attribute(self, owner: Any, name: str) -> Any:
        if not isinstance(owner, Unknown):
            return getattr(owner, name)
        code, fact = ast.Attribute(owner.code, name), owner.facts.get(name)
        if fact is not None:
            return Unknown(code, fact) if isinstance(fact, dict) else fact
        return self._decided(Unknown(code, unknowns.facts_after(name, [owner])))

    def _items(self, value: Any, count: int | None = None) -> list[Any]:
        if not isinstance(value, Unknown):
            return list(value)
        whole = self.named(value, "parts")
        return [unknown(f"{whole}[{place}]") for place in range(count or whole.facts["shape"][0])]

    def _spread(self, parts: list[ast.expr], scope: Scope) -> list[Any]:
        items = []
        for part in parts:
            if not isinstance(part, ast.Starred):
                items.append(self._value(part, scope))
            elif isinstance(many := self._value(part.value, scope), Unknown):
                items.append(Unknown(ast.Starred(many.code)))
            else:
                items += many
        return items

    def _merged(self, parts: list[Any]) -> Any:
        if not any(isinstance(part, Unknown) for part in parts):
            return {key: value for part in parts for key, value in part.items()}
        return Unknown(ast.Dict([None] * len(parts), [*map(self.code, parts)]), {"is_dict": True})

    def _comprehension(
        self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp, outer: Scope
    ) -> Any:
        (loop,), scope = node.generators, outer.inner()
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        if isinstance(items := self._value(loop.iter, outer), Unknown):
            target = unknown(self._pattern(loop.target, scope)).code
            conditions = [self._alone(test, scope) for test in loop.ifs]
            left = [ast.comprehension(target, items.code, conditions, 0)]
            build: Callable[..., ast.expr] = type(node)
            return Unknown(build(*(self._alone(part, scope) for part in parts), left))
        rows = []
        for item in items:
            self._assign(loop.target, item, scope)
            if all(self._value(test, scope) for test in loop.ifs):
                rows.append([self._value(part, scope) for part in parts])
        return dict(rows) if isinstance(node, ast.DictComp) else [item for (item,) in rows]

    def call(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if not isinstance(callee, Unknown):
            if isinstance(getattr(callee, "__self__", None), list):
                arguments = self.named(arguments, "item")
            return callee(*arguments, **keywords)
        match str(callee), arguments:
            case "staticmethod", [function]:
                return function
            case "isinstance", [value, kind] if str(kind) == "dict":
                return isinstance(value, dict) or "is_dict" in facts_of(value)
            case "getattr", [Unknown() as owner, str(name)]:
                return self._attribute(owner, name)
            case "getattr", [Unknown() as owner, str(name), default] if name == default != "bool":
                return self._attribute(owner, name)  # A dtype. Old releases lack only that one.
            case "setattr", [Unknown() as owner, str(name), value] if (
                str(value) == f"{owner}.{name}"
            ):
                return None
            case "setattr", [owner, name, value] if not isinstance(owner, Unknown):
                return setattr(owner, name, self.named(value, name))
            case "len", [Unknown(facts={"shape": shape})]:
                return shape[0]
            case "str", [Unknown(facts={"name": name})]:
                return name
            case "enumerate", [Unknown(facts={"shape": _}) as rows]:
                return enumerate(self._items(rows))
            case "zip", [first, Unknown() as second] if not isinstance(first, Unknown):
                return zip(first, self._items(second, len(first)), strict=True)
            case name, _ if name in _PURE and not any(type(a) is Unknown for a in arguments):
                return _PURE[name](*arguments, **keywords)
        given = [self.code(argument, arguments) for argument in arguments]
        options = [ast.keyword(name, self.code(value)) for name, value in keywords.items()]
        facts = unknowns.facts_after(getattr(callee.code, "attr", ""), [callee, *arguments])
        return Unknown(ast.Call(callee.code, given, options), facts)


@dataclass
class _Namespace:
    _specialiser: Specialiser
    _module: Module

    def __getattr__(self, name: str) -> Any:
        return self._specialiser.find(self._module.name, name)


def _is_starred(item: object) -> bool:
    return isinstance(item, Unknown) and isinstance(item.code, ast.Starred)


def _in_text(piece: object) -> ast.expr:
    return (
        ast.FormattedValue(piece.code, -1) if type(piece) is Unknown else ast.Constant(str(piece))
    )
