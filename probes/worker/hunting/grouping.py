"""Which failures are taken for one fault."""

from __future__ import annotations

import re

from . import layouts
from .cases import Case, Tried
from .draws import EDGES

# One fault shows with several options of these, so only that they were not plain counts.
_ALIKE = ("dtype", "layout", "values", "arguments", "backward")


def mark_of(kind: str, name: str, choice: str | int) -> str:
    """A choice, without what differs among the calls that meet one fault. It may be nothing."""
    if choice in layouts.FAR or str(choice).startswith("past "):
        return "past 32 bits"
    if isinstance(choice, int):
        return f"long {name}" if choice > max(EDGES) else ""
    if name.rpartition(".")[2] in _ALIKE or re.fullmatch(r"True|[-\d.e]+", choice):
        return name
    return choice if kind == "program" else f"{name}={choice}"  # A step is the same in any place.


def marks_of(case: Case) -> set[str]:
    return {mark_of(case.generator.kind, *choice) for choice in case.choices.items()} - {""}


def resembles(tried: Tried, known: Tried) -> bool:
    marks, is_sibling = marks_of(known.case), tried.case.generator == known.case.generator
    is_same_kind = (tried.result.status == "wrong") == (known.result.status == "wrong")
    return is_same_kind and marks <= marks_of(tried.case) and bool(marks or is_sibling)


def has_trigger(case: Case, known: Case) -> bool:
    def meets(name: str, choice: str | int) -> bool:
        own = case.choices.get(name)
        is_longer = isinstance(own, int) and isinstance(choice, int) and own > choice > max(EDGES)
        return own == choice or is_longer

    return bool(known.choices) and all(meets(*choice) for choice in known.choices.items())
