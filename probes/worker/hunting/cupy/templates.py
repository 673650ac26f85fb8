"""Generators from templates, which are CuPy code with gaps.

`$f` is the operation's function, `$name` its name, and any other `$word` a property of the
family's `Terms`. In a subscript, `@` skips to the chosen axis.
`{name=a|b}` is a keyword argument with its options, `{name?}` one that is False or True, and
`{name: a|b}` the option alone. "; " parts statements.
"""

from __future__ import annotations

import functools
import re
from typing import Mapping, NamedTuple, Sequence

from ..calls import Call, Generator
from ..draws import Draw
from .domains import EVERY, Domain, anything
from .terms import Operands, Terms

_CHOICE = re.compile(r"\{(\w+)(\?|=|: )([^{}]*)\}")


def _function_of(operation: str) -> str:
    return f"cupyx.{operation}" if operation.startswith("scipy.") else f"cp.{operation}"


def filled(template: str, terms: Terms) -> str:
    def chosen(found: re.Match[str]) -> str:
        name, mark, options = found.groups()
        if mark == "?":
            return f"{name}=True" if terms.draw.flag(name) else f"{name}=False"
        labelled = {re.sub(r"['$]", "", each) or "none": each for each in options.split("|")}
        return f"{name}=" * (mark == "=") + terms.draw.pick(name, labelled)

    code = _CHOICE.sub(chosen, template).replace("; ", "\n")
    code = re.sub(r"@(?! )", lambda _: terms.before, code)
    return re.sub(r"\$(\w+)", lambda found: str(getattr(terms, found[1])), code)


class Family(NamedTuple):
    """Operations that take alike operands. The first fields are those of `Operands`."""

    dtypes: Sequence[str] = EVERY
    values: Domain = anything
    second: Domain | None = None
    ranks: Sequence[int] = (2, 1, 3, 4)
    least: int = 1
    stretches: bool = True
    elementwise: bool = False
    precision: str = ""
    module: str = ""
    terms: type[Terms] = Terms

    def _call(self, template: str, draw: Draw) -> Call:
        second = self.second or self.values
        operands = Operands(
            self.dtypes, self.values, second, self.ranks, self.least, self.stretches
        )
        code = filled(template, self.terms(draw, operands))
        return draw.call(
            code, differentiable=False, elementwise=self.elementwise, precision=self.precision
        )

    def _generators(self, rows: Mapping[str, str], kind: str, weight: int) -> list[Generator]:
        found = []
        for names, template in rows.items():
            for name in names.split():
                operation = f"{self.module}.{name}" if self.module else name
                own = re.sub(r"\$f\b", _function_of(operation), template).replace("$name", name)
                found.append(Generator(operation, functools.partial(self._call, own), kind, weight))
        return found

    def tables(self, rows: Mapping[str, str]) -> list[Generator]:
        """Each row has the names of some operations, and their template."""
        return self._generators(rows, "table", 1)

    def kernels(self, rows: Mapping[str, str], weight: int = 1) -> list[Generator]:
        return self._generators(rows, "kernel", weight)
