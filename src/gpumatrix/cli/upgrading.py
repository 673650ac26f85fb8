"""Commands for an upgrade: check and bisect."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from gpumatrix.cli import shared
from gpumatrix.util.errors import BadInput, Conflict, Exit, as_bad_input
from gpumatrix.util.text import plain

# `check` and `bisect` are always strict. They accept the flag, so that run's options can be pasted.
Strict = Annotated[bool, Option("--strict", hidden=True)]
MaxSlowdown = Annotated[
    float | None,
    Option(metavar="RATIO", min=1, help="Fail if a probe or call gets this much slower."),
]
MaxMemoryGrowth = Annotated[
    float | None, Option(metavar="RATIO", min=1, help="Fail if one takes this much more memory.")
]


def check(
    selection: shared.Cells,
    options: shared.RunOptions,
    to: Annotated[
        list[str] | None, Option(metavar="AXIS=VALUE", help="A change to the selected cells.")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="REVISION", help="Compare the matrix with its git history.")
    ] = None,
    old_file: Annotated[
        Path | None, Option("--from", metavar="FILE", help="The baseline's lock or requirements.")
    ] = None,
    to_file: Annotated[
        Path | None, Option(metavar="FILE", help="The proposal's lock or requirements.")
    ] = None,
    both: Annotated[
        list[str] | None, Option("--with", metavar="AXIS=VALUE", help="A change to both sides.")
    ] = None,
    extra: Annotated[
        list[str] | None, Option(metavar="NAME", help="An extra of --from, with no matrix file.")
    ] = None,
    group: Annotated[
        list[str] | None, Option(metavar="NAME", help="A group of --from, with no matrix file.")
    ] = None,
    max_slowdown: MaxSlowdown = None,
    max_memory_growth: MaxMemoryGrowth = None,
    hunt: Annotated[
        float | None,
        Option(metavar="SECONDS", parser=shared.seconds, help="Hunt, with the same calls on both."),
    ] = None,
    seed: shared.Seed = 0,
    draws: shared.Draws = None,
    operations: shared.Operations = None,
    strict: Strict = False,
    as_json: shared.Json = False,
) -> Exit:
    """Run an upgrade beside its baseline, and say whether it is safe."""
    from gpumatrix.config import selectors
    from gpumatrix.model.matrix import Matrix
    from gpumatrix.probing.hunting import Wish
    from gpumatrix.reports import table
    from gpumatrix.workflows.run import context
    from gpumatrix.workflows.upgrade import files, proposal, report, revision
    from gpumatrix.workflows.upgrade.check import check_all
    from gpumatrix.workflows.upgrade.compare import Decision
    from gpumatrix.workflows.upgrade.costs import Limits
    from gpumatrix.workflows.upgrade.hosts import Fleet

    matrix = selection.matrix
    if bool(to or to_file) == bool(against) or (against and (old_file or both)):
        raise BadInput("Give --to AXIS=VALUE or --to-file FILE, or else --against REVISION alone.")
    if (seed or draws or operations) and not hunt:
        raise BadInput("--seed, --draws and --operation go with --hunt SECONDS.")
    if old_file and shared.lacks_default(matrix):
        workspace = selection.workspace_of(Matrix(Path.cwd(), ()))
        cells = files.cells_of(old_file, workspace.matrix, extra or [], group or [])
        cells = selectors.select(cells, selection.only or [])
    elif extra or group:
        raise BadInput(f"With a matrix file, extras and groups go in its `from`; see {matrix}.")
    else:
        workspace, cells = selection.open()
    changes = proposal.parse_changes(to or [], "--to", proposal.language_of(cells))
    shared_changes = proposal.parse_changes(both or [], "--with", proposal.language_of(cells))
    for file, side in ((old_file, shared_changes), (to_file, changes)):
        if file:
            cells = files.taking_a_file(cells)
            side["from"] = files.as_declared(file, workspace.matrix)
    if against:
        pairs = revision.pairs_against(workspace, matrix, against, cells)
    else:
        fleet = Fleet(workspace.matrix, workspace.gpus_for)
        pairs = proposal.pairs_of(files.baselines(cells, shared_changes, fleet), changes, fleet)
    run = context.start(workspace, options, 0)
    wish = Wish(hunt, seed, operations or ["*"], draws) if hunt else None
    with run.progress:
        checks = check_all(run, pairs, Limits(max_slowdown, max_memory_growth), wish)

    summary = report.as_markdown(checks)
    # A terminal would show the escapes, which are for whatever renders the Markdown.
    shown = report.as_markdown(checks, plain) if sys.stdout.isatty() else summary
    shared.show(as_json, report.as_json(checks), shown.removesuffix("\n"))
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(step_summary, "a", encoding="utf-8") as page:
            page.write(summary)
    if run.store.has_records:
        table.write(run.store)
    codes = {Decision.REGRESSION: Exit.FINDING, Decision.INCONCLUSIVE: Exit.UNKNOWN}
    return codes.get(report.answer(checks), Exit.DONE)


def bisect(
    selection: shared.Cells,
    options: shared.RunOptions,
    axis: Annotated[str, Option(metavar="NAME", help="An axis or a package.")],
    good: Annotated[str, Option(metavar="VERSION", help="A release that works.")],
    bad: Annotated[str, Option(metavar="VERSION", help="A release that does not.")],
    max_slowdown: MaxSlowdown = None,
    max_memory_growth: MaxMemoryGrowth = None,
    strict: Strict = False,
    as_json: shared.Json = False,
) -> Exit:
    """Find the release at which a cell breaks."""
    from gpumatrix.workflows.run import context
    from gpumatrix.workflows.upgrade import bisect as bisecting
    from gpumatrix.workflows.upgrade import proposal
    from gpumatrix.workflows.upgrade.costs import Limits
    from gpumatrix.workflows.upgrade.hosts import Fleet
    from gpumatrix.workflows.upgrade.trials import Trials

    workspace, cells = selection.open()
    with as_bad_input(f"--axis {axis}"):
        axis = proposal.axis_name(axis, proposal.language_of(cells))
        good, bad = proposal.spelled(axis, good), proposal.spelled(axis, bad)
    # Cells that differ only along the axis are one bisection.
    fleet = Fleet(workspace.matrix, workspace.gpus_for)
    starts = {pair.proposal for pair in proposal.pairs_of(cells, {axis: good}, fleet)}
    if len(starts) > 1:
        raise BadInput("Select one of these with --only:", *(f"  {cell.id}" for cell in cells[:30]))
    (start,) = starts
    run = context.start(workspace, options, 0)
    kin = [cell for cell in cells if cell.stack.framework == start.stack.framework]
    baseline = start if start in kin else kin[0]
    limits = Limits(max_slowdown, max_memory_growth)
    with run.progress:
        try:
            found = bisecting.bisect(Trials(run, baseline), axis, good, bad, limits)
        except Conflict as conflict:
            raise BadInput(f"{baseline.id} cannot be installed: {conflict}") from None
    if as_json:
        report = asdict(found)
        shared.print_json({"axis": axis, **report.pop("finding"), **report})
    elif found.first_bad:
        print(f"{axis}: last good {found.last_good}, first bad {found.first_bad}")
        print(f"{found.finding.cause}: {found.finding.reason}")
        if found.undecided:
            print(f"Between them, these could not be tried: {', '.join(found.undecided)}")
    else:
        print(found.finding.reason)
    return Exit.DONE if found.first_bad else Exit.UNKNOWN
