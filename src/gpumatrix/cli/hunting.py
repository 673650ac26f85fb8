"""The command that looks for faults which no probe was written for."""

from typing import Annotated

from typer import Option

from gpumatrix.cli import shared
from gpumatrix.model.options import Options, RuntimeChoice
from gpumatrix.util.errors import BadInput


def hunt(
    selection: shared.Cells,
    seconds: Annotated[
        float, Option(metavar="N", parser=shared.seconds, help="How long, in each cell.")
    ] = 60,
    seed: shared.Seed = 0,
    draws: shared.Draws = None,
    operations: shared.Operations = None,
    no_catalogue: Annotated[
        bool, Option("--no-catalogue", help="Report known faults as if they were new.")
    ] = False,
    runtime: shared.RuntimeOption = RuntimeChoice.AUTO,
    rerun: shared.Rerun = False,
    force: shared.Force = False,
    share_gpu: shared.ShareGpu = False,
    max_disk: shared.MaxDisk = None,
    shard: shared.Shard = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit 1 on a finding that is no known fault.")
    ] = False,
    as_json: shared.Json = False,
) -> int:
    """Generate calls in each cell, and report those that fail."""
    from gpumatrix.probing.hunting import Wish, huntable
    from gpumatrix.workflows.hunt import report
    from gpumatrix.workflows.hunt.cells import hunt_all
    from gpumatrix.workflows.run import context

    workspace, selected = selection.open(shard)
    frameworks = huntable()
    cells = [cell for cell in selected if cell.stack.framework in frameworks]
    lacking = ", ".join(sorted({cell.stack.framework for cell in selected} - {*frameworks}))
    left_out = f"`hunt` has generators for {', '.join(frameworks)}, and none for {lacking}."
    if lacking and not cells:
        raise BadInput(left_out)
    options = Options(runtime, rerun=rerun, force=force, share_gpu=share_gpu, max_disk=max_disk)
    run = context.start(workspace, options, 0)
    with run.progress:
        if lacking:
            run.progress.note(left_out)
        wish = Wish(seconds, seed, operations or ["*"], draws)
        every = hunt_all(run, cells, wish, not no_catalogue)
    if operations and {hunted.offered for hunted in every} - {None} == {0}:
        raise BadInput(f"No operation matches {' or '.join(operations)}.")
    document = {"cells": [report.as_json(hunted) for hunted in every]}
    shared.show(as_json, document, "\n\n".join(map(report.as_text, every)))
    return report.exit_code(run, every, strict)
