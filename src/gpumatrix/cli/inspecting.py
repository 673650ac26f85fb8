"""Commands that only read: plan, table and probes."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from gpumatrix.cli import shared
from gpumatrix.outcomes import Tier


class Format(StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"


def plan(
    matrix: shared.MatrixFile = shared.MATRIX,
    results: shared.Results = None,
    locks: shared.Locks = None,
    only: shared.Only = None,
    as_json: shared.Json = False,
) -> None:
    """List the cells and what the rules predict, offline."""
    from gpumatrix.reports import planned

    workspace, cells = shared.open_workspace(matrix, results, locks, only)
    entries = planned.entries(workspace, cells)
    if as_json:
        shared.print_json({"cells": entries})
    else:
        print(planned.render(entries))


def table(
    matrix: shared.MatrixFile = shared.MATRIX,
    results: shared.Results = None,
    only: shared.Only = None,
    form: Annotated[Format, Option("--format", help="The kind of table.")] = Format.MARKDOWN,
    as_json: shared.Json = False,
) -> None:
    """Print the support table, from the records alone."""
    from gpumatrix.reports import data
    from gpumatrix.reports import table as tables

    found = shared.recorded_outcomes(only, shared.results_folder(matrix, results))
    if as_json or form == Format.JSON:
        shared.print_json({"cells": [data.cell_json(outcome) for outcome in found]})
    else:
        print(tables.document(found), end="")


def probes(
    tier: shared.TierOption = Tier.STRESS,
    patterns: shared.Probes = None,
    as_json: shared.Json = False,
) -> None:
    """List the suite."""
    from tabulate import tabulate

    from gpumatrix.probes import suite

    listed = [
        {"id": p.id, "tier": p.tier, "tolerance": p.tolerance, "gradients": p.gradients}
        for p in suite.select(tier, patterns or [])
    ]
    if as_json:
        shared.print_json({"probes": listed})
    else:
        rows = [row | {"gradients": " ".join(row["gradients"])} for row in listed]  # type: ignore[arg-type]
        print(tabulate(rows, "keys", floatfmt=".2g"))
