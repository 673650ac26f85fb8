"""Pairs the cells of a matrix file with those of the same file at a git revision."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpumatrix.config import own_files, stacks
from gpumatrix.config.load import interpret
from gpumatrix.config.reader import Document
from gpumatrix.installers.locks import LockFolder
from gpumatrix.model.lock import Lock
from gpumatrix.model.matrix import Cell, Matrix
from gpumatrix.util import processes
from gpumatrix.util.errors import BadInput, as_bad_input
from gpumatrix.workflows.upgrade.proposal import Pair, differences
from gpumatrix.workflows.workspace import Workspace

_BESIDE_A_FILE = ("*.txt", "*.in", "pyproject.toml")


def _show(repository: Path, revision: str, path: Path) -> tuple[bytes | None, str]:
    """A file's bytes at the revision, or None and git's complaint."""
    inside = os.path.relpath(path.absolute(), repository)
    command = ["git", "-C", str(repository), "show", "--end-of-options", f"{revision}:./{inside}"]
    code, content, complaint = processes.run_for_bytes(command, timeout=60)
    return None if code else content, os.fsdecode(complaint).strip()


def _old_lock(workspace: Workspace, old: Matrix, revision: str, cell: Cell) -> Lock | None:
    path = LockFolder(workspace.lock_folder, old.wheelhouse).path(cell.stack)
    if cell.stack.exists or not (content := _show(old.folder, revision, path)[0]):
        return None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, path.name).write_bytes(content)
        return LockFolder(Path(folder), old.wheelhouse).read(cell.stack, outdated_too=True)


def _with_old_pins(cell: Cell, folder: Path, revision: str) -> Cell:
    """The cell as its `from` file was at the revision, with the files that it may include."""
    if not (pinned := cell.stack.pinned):
        return cell
    file = folder / pinned.file
    with tempfile.TemporaryDirectory() as scratch:
        beside = (each for pattern in _BESIDE_A_FILE for each in file.parent.glob(pattern))
        for each in {file, *beside}:
            if (content := _show(folder, revision, each)[0]) is not None:
                Path(scratch, each.name).write_bytes(content)
        if not Path(scratch, file.name).exists():  # Git does not track it.
            return cell
        with as_bad_input(f"--against {revision}: {pinned.file}"):
            old = own_files.read(pinned, Path(scratch, file.name))
    if (old.pins.entries, old.pins.conda) == (pinned.pins.entries, pinned.pins.conda):
        return cell
    stack = stacks.with_file(cell.stack, replace(old, file=f"{revision}:{pinned.file}"))
    return replace(
        cell, stack=stacks.with_templates_filled(replace(stack, base=stack.base_template))
    )


def pairs_against(
    workspace: Workspace, file: Path, revision: str, cells: Sequence[Cell]
) -> list[Pair]:
    """Each new or relocked cell, with the old cell of its framework that is most like it."""
    folder = workspace.matrix.folder
    content, complaint = _show(folder, revision, file)
    if content is None:
        raise BadInput(f"--against {revision}: {complaint.removeprefix('fatal: ')}")
    old = interpret(Document(f"{revision}:{file.name}", content), folder)
    kept = {cell.id for cell in workspace.matrix.cells}
    pairs = []
    for cell in cells:
        kin = [other for other in old.cells if other.stack.framework == cell.stack.framework]
        if not kin:
            continue
        # A cell that was removed is more likely the one that this replaces.
        baseline = min(kin, key=lambda other: (len(differences(other, cell)), other.id in kept))
        was = _old_lock(workspace, old, revision, baseline)
        now = workspace.existing_lock(cell.stack)
        baseline = _with_old_pins(baseline, folder, revision)
        if differences(baseline, cell) or (was and now and was != now):
            pairs.append(Pair(baseline, cell, was, now))
    return pairs
