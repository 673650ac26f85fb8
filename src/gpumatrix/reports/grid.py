"""Lays outcomes out: releases against CUDA and cuDNN, for each GPU and driver."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from gpumatrix import versions
from gpumatrix.matrix.values import AXES
from gpumatrix.records.model import Basis
from gpumatrix.records.outcome import Outcome
from gpumatrix.reports.words import AXIS_TITLES, LEGEND

Key = TypeVar("Key", bound=Hashable)

_MAX_SHARED_COLUMNS = 5  # Past this, frameworks have few columns in common and get a grid each.
_FIXED_AXES = ("framework", "version", "cuda", "cudnn")


@dataclass(frozen=True)
class Grid:
    row_axes: tuple[str, ...]
    columns: tuple[tuple[str, str], ...]  # CUDA and cuDNN.
    # Each row's labels and its squares; a square's outcomes are sorted worst first.
    rows: tuple[tuple[tuple[str, ...], tuple[list[Outcome], ...]], ...]


@dataclass(frozen=True)
class Section:
    title: str
    outcomes: list[Outcome]
    grids: tuple[Grid, ...]


def _grouped(items: Iterable[Outcome], key: Callable[[Outcome], Key]) -> dict[Key, list[Outcome]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def axis_value(outcome: Outcome, axis: str) -> str:
    """What an axis came to, or else what was asked."""
    record = outcome.record
    if axis == "host":
        return record.host.name
    asked = record.requested.get(axis, "")
    if axis == "base":
        return asked.replace(f":{record.requested['python']}", ":{python}")
    pinned = record.pins.get(axis.partition("[")[0]) if asked not in ("", "none") else None
    value = outcome.resolved.get(axis) or pinned or asked
    if axis == "cudnn":
        return versions.shorten(value, 3)
    return value.partition("+")[0] if axis == "version" else value


def _in_order(labels: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return sorted(labels, key=lambda row: [versions.sort_key(label) for label in row])


def _column(outcome: Outcome) -> tuple[str, str]:
    return axis_value(outcome, "cuda"), axis_value(outcome, "cudnn")


def _varies(axis: str, outcomes: Sequence[Outcome]) -> bool:
    values = {axis_value(outcome, axis) for outcome in outcomes}
    # Every built stack has these two. That an existing image lacks them is no difference.
    return len(values - {"", "default"} if axis in ("python", "base") else values) > 1


def _grid(outcomes: Sequence[Outcome]) -> Grid:
    declared = {axis for outcome in outcomes for axis in outcome.record.requested}
    ordered = [*(axis for axis in AXES if axis in declared), *sorted(declared - set(AXES))]
    varying = [axis for axis in ordered if axis not in _FIXED_AXES and _varies(axis, outcomes)]
    axes = ("framework", "version", *varying)
    columns = [(cuda, cudnn) for cuda, cudnn in _in_order({_column(o) for o in outcomes})]
    by_row = _grouped(outcomes, lambda o: tuple(axis_value(o, axis) for axis in axes))
    rows = []
    for labels in _in_order(by_row):
        worst_first = sorted(by_row[labels], key=lambda o: list(LEGEND).index(o.verdict))
        squares = _grouped(worst_first, _column)
        rows.append((labels, tuple(squares.get(column, []) for column in columns)))
    return Grid(tuple(AXIS_TITLES.get(axis, axis) for axis in axes), tuple(columns), tuple(rows))


def _place(outcome: Outcome) -> tuple[int, str]:
    """The title of an outcome's section, after a number that puts real GPUs first."""
    host = outcome.record.host
    if not (host.gpu or host.driver):
        return (3, "GPU unknown") if outcome.record.basis == Basis.ERROR else (2, "No GPU")
    title = f"{host.gpu or 'Any GPU'}, {f'driver {host.driver}' if host.driver else 'any driver'}"
    return (0, title) if host.capability else (1, f"{title} (as declared)")


def sections(outcomes: Sequence[Outcome]) -> list[Section]:
    found = []
    for (_, title), group in sorted(_grouped(outcomes, _place).items()):
        parts = [group]
        if len({_column(outcome) for outcome in group}) > _MAX_SHARED_COLUMNS:
            by_framework = _grouped(group, lambda o: o.record.requested["framework"])
            parts = [by_framework[name] for name in sorted(by_framework)]
        found.append(Section(title, group, tuple(map(_grid, parts))))
    return found
