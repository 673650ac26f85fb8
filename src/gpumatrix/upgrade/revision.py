"""Pairs the cells of a matrix file with those of the same file at a git revision."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpumatrix import processes
from gpumatrix.errors import BadInput
from gpumatrix.lock.lockfile import Lock, LockFolder
from gpumatrix.matrix.load import interpret
from gpumatrix.matrix.model import Cell, Matrix
from gpumatrix.matrix.reader import Document
from gpumatrix.upgrade.proposal import Pair, differences
from gpumatrix.workspace import Workspace


def _show(repository: Path, revision: str, path: Path) -> tuple[str | None, str]:
    """A file's text at the revision, or None and git's complaint."""
    inside = os.path.relpath(path.absolute(), repository)
    command = ["git", "-C", str(repository), "show", "--end-of-options", f"{revision}:./{inside}"]
    done = processes.run(command, timeout=60)
    return None if done.returncode else done.stdout, done.stderr.strip()


def _old_lock(workspace: Workspace, old: Matrix, revision: str, cell: Cell) -> Lock | None:
    path = LockFolder(workspace.lock_folder, old.wheelhouse).path(cell.stack)
    if cell.stack.exists or not (text := _show(old.folder, revision, path)[0]):
        return None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, path.name).write_text(text)
        return LockFolder(Path(folder), old.wheelhouse).read(cell.stack)


def pairs_against(
    workspace: Workspace, file: Path, revision: str, cells: Sequence[Cell]
) -> list[Pair]:
    """Each new or relocked cell, with the old cell of its framework that is most like it."""
    folder = workspace.matrix.folder
    text, complaint = _show(folder, revision, file)
    if text is None:
        raise BadInput(f"--against {revision}: {complaint.removeprefix('fatal: ')}")
    old = interpret(Document(f"{revision}:{file.name}", text.encode()), folder)
    kept = {cell.id for cell in workspace.matrix.cells}
    pairs = []
    for cell in cells:
        kin = [other for other in old.cells if other.stack.framework == cell.stack.framework]
        if not kin:
            continue
        # A cell that was removed is more likely the one that this replaces.
        baseline = min(kin, key=lambda other: (len(differences(other, cell)), other.id in kept))
        was, now = (
            _old_lock(workspace, old, revision, baseline),
            workspace.existing_lock(cell.stack),
        )
        if differences(baseline, cell) or (was and now and was != now):
            pairs.append(Pair(baseline, cell, was, now))
    return pairs
