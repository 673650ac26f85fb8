"""Commands that only look: plan, probes, faults and hosts."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from gpumatrix.cli import shared
from gpumatrix.model.terms import Tier
from gpumatrix.util.errors import BadInput, Exit, suggest


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


def plan(
    selection: shared.Cells,
    shard: shared.Shard = None,
    sample: shared.Sample = None,
    form: Annotated[
        PlanFormat, Option("--format", help="github: a job matrix of the runnable cells.")
    ] = PlanFormat.TEXT,
    as_json: shared.Json = False,
) -> None:
    """List the cells and what the rules predict, offline."""
    from gpumatrix.workflows import planned

    made = planned.make(*selection.sampled(shard, sample))
    if form == PlanFormat.GITHUB:
        print(planned.github_matrix(made.cells))
    elif as_json or form == PlanFormat.JSON:
        shared.print_json({"cells": made.cells, "disk": made.disk})
    else:
        print(planned.render(made))


def probes(
    matrix: shared.MatrixFile = shared.MATRIX,
    tier: shared.TierOption = Tier.STRESS,
    patterns: shared.Probes = None,
    as_json: shared.Json = False,
) -> None:
    """List the suite, and the matrix file's own probes and commands."""
    from tabulate import tabulate

    from gpumatrix.probes import descriptions
    from gpumatrix.probes.model import Companions, Probe, Reproducer
    from gpumatrix.probing.checks import Checks

    checks = Checks(shared.matrix_or_empty(matrix))
    listed = [
        {
            "id": check.id,
            "tier": check.tier,
            "tolerance": getattr(check, "tolerance", 0),
            "gradients": getattr(check, "gradients", ()),
            "description": descriptions.of_probe(check)
            if isinstance(check, Probe)
            else descriptions.of_id(check.id),
        }
        for check in checks.select(tier, patterns or [])
        if not isinstance(check, Reproducer | Companions)
    ]
    rows = [row | {"gradients": " ".join(row["gradients"])} for row in listed]  # type: ignore[arg-type]
    names = dict.fromkeys(str(row["id"]).partition("/")[0] for row in listed)
    families = [{"id": name, "description": descriptions.of_family(name)} for name in names]
    text = tabulate(rows, "keys", floatfmt=".2g")
    shared.show(as_json, {"probes": listed, "families": families}, text)


def faults(records: shared.Records, as_json: shared.Json = False) -> None:
    """List the known faults, and the stacks that each was measured in."""
    from gpumatrix.config import selectors
    from gpumatrix.reports import faults as report
    from gpumatrix.results.outcome import outcomes
    from gpumatrix.results.store import Store

    if records.results and not records.results.is_dir():
        raise BadInput(f"--results {records.results}: there is no such folder.")
    measured = outcomes(Store(records.folder).records())
    entries = report.listing(selectors.select(measured, records.only) if records.only else measured)
    shared.show(as_json, {"faults": entries}, report.render(entries))


def hosts(
    names: Annotated[
        list[str] | None, Argument(metavar="[HOST]...", help="Default: every host.")
    ] = None,
    matrix: shared.MatrixFile = shared.MATRIX,
    results: Annotated[str, Option(hidden=True)] = "",
    wait: Annotated[
        float, Option(metavar="SECONDS", min=1, max=86400, help="How long a Slurm job may queue.")
    ] = 60,
    as_json: shared.Json = False,
) -> Exit:
    """Show each host's GPUs, driver and readiness. For a cluster, list all that it has."""
    from gpumatrix.hosts import survey
    from gpumatrix.model.matrix import Host

    loaded = shared.matrix_or_empty(matrix)
    known = {host.name: host for host in loaded.hosts or [Host()]}
    for name in names or ():
        if name not in known:
            raise BadInput(f"unknown host {name!r}; {suggest(name, known)}")
    entries = survey.survey(loaded, [known[name] for name in names or known], wait)
    shared.show(as_json, {"hosts": entries}, survey.render(entries))
    return Exit.UNKNOWN if any(entry["status"] == "error" for entry in entries) else Exit.DONE
