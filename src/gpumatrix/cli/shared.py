"""Options and steps that several commands share."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpumatrix.errors import BadInput
from gpumatrix.options import RuntimeChoice
from gpumatrix.outcomes import Tier

if TYPE_CHECKING:
    from gpumatrix.matrix.model import Cell
    from gpumatrix.records.outcome import Outcome
    from gpumatrix.workspace import Workspace

MATRIX = Path("matrix.yaml")

MatrixFile = Annotated[Path, Option("--matrix", metavar="FILE", help="The matrix file.")]
Results = Annotated[
    Path | None, Option(metavar="DIR", help="The records. Default: results/ beside the matrix.")
]
Locks = Annotated[
    Path | None, Option(metavar="DIR", help="The locks. Default: images/locks/ beside the matrix.")
]
Only = Annotated[
    list[str] | None,
    Option(metavar="AXIS=VALUE,...", help="Select cells by axis, package, host, tag or id."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Runtime = Annotated[RuntimeChoice, Option(help="auto is Docker, or venvs where no engine answers.")]
TierOption = Annotated[Tier, Option("--tier", help="Each tier includes the one before.")]
Probes = Annotated[list[str] | None, Option("--probe", metavar="GLOB", help="Only these probes.")]
Rerun = Annotated[bool, Option("--rerun", help="Measure again what is on record.")]
Force = Annotated[bool, Option("--force", help="Go on with stacks that the rules exclude.")]
Strict = Annotated[
    bool, Option("--strict", help="Exit 1 on an unexpected failure, 3 on an untested GPU.")
]
ShareGpu = Annotated[bool, Option("--share-gpu", help="Use a GPU that another program is using.")]
Timeout = Annotated[
    float | None, Option(metavar="SECONDS", min=0.1, max=86400, help="The limit for each probe.")
]


def results_folder(matrix: Path, results: Path | None) -> Path:
    return results or matrix.parent / "results"


def open_workspace(
    matrix: Path, results: Path | None, locks: Path | None, only: list[str] | None
) -> tuple["Workspace", list["Cell"]]:
    from gpumatrix.matrix import selectors
    from gpumatrix.matrix.load import load_matrix
    from gpumatrix.workspace import Workspace

    loaded = load_matrix(matrix)
    lock_folder = locks or matrix.parent / "images" / "locks"
    workspace = Workspace(loaded, results_folder(matrix, results), lock_folder)
    return workspace, selectors.select(loaded.cells, only or [])


def recorded_outcomes(only: list[str] | None, folder: Path, *others: Path) -> list["Outcome"]:
    """The selected outcomes of a results folder, and of any others read beside it."""
    from gpumatrix.matrix import selectors
    from gpumatrix.records.outcome import outcomes
    from gpumatrix.records.store import Store

    stores = (Store(each, lambda text: print(text, file=sys.stderr)) for each in (folder, *others))
    if not (found := [outcome for store in stores for outcome in outcomes(store.records())]):
        raise BadInput(f"{folder} holds no records; `gpumatrix run` writes them.")
    return selectors.select(found, only or [])


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))
