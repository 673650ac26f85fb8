"""Commands that look into a failure: repro, doctor and explain."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from gpumatrix.cli import shared
from gpumatrix.errors import BadInput


def repro(
    out: Annotated[Path, Option(metavar="DIR", help="Where the scripts go.")] = Path("repro"),
    matrix: shared.MatrixFile = shared.MATRIX,
    results: shared.Results = None,
    only: shared.Only = None,
    patterns: shared.Probes = None,
    as_json: shared.Json = False,
) -> None:
    """Write each failed probe on record as a standalone script; with --probe, any probe."""
    from gpumatrix import storage
    from gpumatrix.matrix import selectors
    from gpumatrix.matrix.model import slug
    from gpumatrix.outcomes import Tier
    from gpumatrix.probes import suite
    from gpumatrix.records.outcome import outcomes
    from gpumatrix.records.store import Store, trials_folder
    from gpumatrix.repro.script import script

    folder = shared.results_folder(matrix, results)
    stores = (
        Store(f, lambda text: print(text, file=sys.stderr)) for f in (folder, trials_folder(folder))
    )
    found = [outcome for store in stores for outcome in outcomes(store.records())]
    if not found:
        raise BadInput(f"{folder} holds no records; `gpumatrix run` writes them.")
    probes = {probe.id: probe for probe in suite.select(Tier.STRESS, patterns or [])}
    written = []
    for outcome in selectors.select(found, only or []):
        for result in outcome.probes:
            if result.id in probes and (result.status.failed or (patterns and result.device)):
                path = out / slug(outcome.id) / f"{slug(result.id)}.py"
                storage.write_atomically(path, script(probes[result.id], outcome))
                written.append({"cell": outcome.id, "probe": result.id, "path": str(path)})
    if as_json:
        shared.print_json({"scripts": written})
    else:
        print("\n".join(entry["path"] for entry in written) or "No failed probe is on record.")
