"""Reads a results folder a cell at a time, keeping only what a report makes of each outcome."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

from gpumatrix.model.record import Record, newest_first
from gpumatrix.model.terms import is_chosen, require_matches
from gpumatrix.results.outcome import Outcome, outcomes
from gpumatrix.results.store import Store, read_outcomes
from gpumatrix.util import shelf, storage

Made = TypeVar("Made")
Maker = Callable[[Outcome, Sequence[Record]], Made]  # It also gets the cell's records.


@dataclass
class _Batch(Generic[Made]):
    folders: Sequence[str]
    made: dict[tuple[str, ...], Made] = field(default_factory=dict)  # By cell, GPU and driver.
    cells: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    matched: set[str] = field(default_factory=set)  # The patterns that name one of its probes.


def probes_of(outcome: Outcome) -> set[str]:
    return {*chain(*outcome.record.suite.values()), *(probe.id for probe in outcome.probes)}


def _together(
    results: Path, folders: Sequence[str], patterns: tuple[str, ...], make: Maker[Made]
) -> _Batch[Made]:
    batch = _Batch[Made](folders)
    store, by_cell = Store(results, batch.warnings.append), defaultdict(list)
    found = (record for folder in folders for record in store.records(glob.escape(folder)))
    for record in sorted(found, key=newest_first):
        by_cell[record.cell].append(record)
    batch.cells.update(by_cell)
    for cell, records in by_cell.items():
        for outcome in outcomes(records):
            ids = probes_of(outcome) if patterns else ()
            batch.matched |= {p for p in patterns if any(is_chosen(each, [p]) for each in ids)}
            judged = replace(outcome, patterns=patterns)
            batch.made[cell, *outcome.record.host.kind] = make(judged, records)
    return batch


def of_each_outcome(
    store: Store, patterns: Sequence[str], make: Maker[Made]
) -> list[tuple[Made, str]]:
    """Each with a stamp that changes when its records do. It warns of those it cannot read.

    `make` runs in other processes, and only for the cells that changed since its last use.
    """

    def read(folders: Sequence[str]) -> _Batch[Made]:
        return _together(results, folders, tuple(patterns), make)

    def stamp_of(folder: str) -> str:
        files = glob.glob("*.json", root_dir=(at := f"{whole}/{folder}"), include_hidden=True)
        return storage.digest(at, shelf.stamp(f"{at}/{name}" for name in files), patterns)

    results, whole = store.folder, store.folder.absolute()
    folders = sorted(e.name for e in os.scandir(results) if e.is_dir()) if results.is_dir() else []
    stamps = {folder: stamp_of(folder) for folder in folders}
    batches = shelf.Shelf(whole, make.__module__, make.__name__, patterns).map(
        lambda folder: read([folder]), folders, stamps.get, lambda batch: not batch.warnings
    )

    # A record may have been copied into another cell's folder, and must meet its fellows.
    seen = Counter(cell for batch in batches for cell in batch.cells)
    split = {cell for cell, times in seen.items() if times > 1}
    again = [folder for batch in batches if batch.cells & split for folder in batch.folders]
    batches = [*(batch for batch in batches if not batch.cells & split), read(again)]

    for warning in (warning for batch in batches for warning in batch.warnings):
        store.warn(warning)
    # With no record at all, the caller has a better thing to say.
    if seen and set(patterns).difference(*(batch.matched for batch in batches)):
        require_matches(patterns, set[str]().union(*map(probes_of, read_outcomes(results))))
    found = {
        key: (made, "".join(stamps[folder] for folder in batch.folders))
        for batch in batches
        for key, made in batch.made.items()
    }
    return [found[key] for key in sorted(found)]
