"""A script as it is being written: its statements, its variables, and values as source."""

import ast
import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from gpumatrix.workflows.repro import unknowns
from gpumatrix.workflows.repro.unknowns import Facts, Unknown, unknown


class Draft:
    def __init__(self) -> None:
        self.script: list[ast.stmt] = []
        self._block = self.script
        self._numbers = itertools.count()
        self._keys: dict[str, list[str]] = {}  # Of the script's own dicts.

    def write(self, line: str) -> None:
        self._block += ast.parse(line).body

    @contextlib.contextmanager
    def nested(self) -> Iterator[list[ast.stmt]]:
        outer, self._block = self._block, []
        yield self._block
        self._block = outer

    def fresh(self, hint: str, facts: Facts | None = None) -> Unknown:
        """A variable that is assigned once. It loses its number when the script is tidied."""
        return unknown(f"{hint.strip('_') or 'unused'}__{next(self._numbers)}", facts)

    def named(self, value: Any, hint: str) -> Any:
        """The value with each computation in it done now, and only once."""
        if isinstance(value, Unknown) and not unknowns.is_plain(value.code):
            variable = self.fresh(hint if hint.isidentifier() else "value", value.facts)
            self.write(f"{variable} = {value}")
            return variable
        if type(value) in (dict, list):  # In place, because it may have other names.
            for key in value if isinstance(value, dict) else range(len(value)):
                value[key] = self.named(value[key], key if isinstance(key, str) else hint)
        return tuple(self.named(item, hint) for item in value) if type(value) is tuple else value

    def _for_effect(self, value: Any) -> None:
        for item in value.values() if isinstance(value, dict) else [value]:
            if isinstance(item, Unknown):
                self.write(str(item))

    def code(self, value: Any) -> ast.expr:
        match value:
            case Unknown():
                return value.code
            case dict():
                whole = str(next(iter(value.values()), "")).partition("[")[0]
                if value and all(str(v) == f"{whole}[{k!r}]" for k, v in value.items()):
                    some = f"{{key: {whole}[key] for key in {[*value]}}}"
                    return unknown(whole if self._keys.get(whole) == [*value] else some).code
                return ast.Dict([*map(self.code, value)], [*map(self.code, value.values())])
            case list() | range():
                return ast.List([*map(self.code, value)])
            case tuple():
                return ast.Tuple([*map(self.code, value)])
            case slice():
                ends = (value.start, value.stop, value.step)
                return ast.Slice(*(None if end is None else self.code(end) for end in ends))
        return ast.parse("..." if value is ... else repr(value), mode="eval").body

    def entries(self, whole: Unknown, arrays: Mapping[str, Facts]) -> dict[str, Unknown]:
        self._keys[str(whole)] = [*arrays]
        return {name: unknown(f"{whole}[{name!r}]", facts) for name, facts in arrays.items()}


def compound(head: str, body: list[ast.stmt]) -> ast.stmt:
    (statement,) = ast.parse(f"{head}: pass").body
    assert isinstance(statement, ast.With | ast.For | ast.FunctionDef)
    statement.body = body
    return statement
