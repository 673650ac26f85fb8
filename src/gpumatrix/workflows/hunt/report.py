"""What `hunt` prints, and its exit code."""

from collections.abc import Sequence
from typing import Any

from gpumatrix.reports import findings, words
from gpumatrix.results import hunts
from gpumatrix.util.errors import Exit
from gpumatrix.workflows.hunt.cells import Hunted, core_probes
from gpumatrix.workflows.run import expectations
from gpumatrix.workflows.run.context import Run


def why_not(hunted: Hunted) -> str:
    """Why the hunt did not begin, or did not end."""
    outcome = hunted.ran.outcome
    if not hunted.record:
        return f"Not hunted, as the cell is {outcome.verdict}. {words.summary(outcome)}".strip()
    return hunted.problem or ("No operation matches." if hunted.offered == 0 else "")


def as_json(hunted: Hunted) -> dict[str, Any]:
    record, folder = hunted.record, hunted.folder
    return {
        "id": hunted.ran.cell.id,
        "device": record and record.device,
        "complete": bool(record and record.complete),
        "reason": why_not(hunted),
        "seed": record and record.seed,
        "seconds": record.tally.seconds if record else 0,
        "operations": len(record.tally.judged) if record else 0,
        "calls": hunted.calls,
        "findings": [
            found.model_dump(exclude={"source", "variables"})
            | {"script": str(hunts.script_path(folder, found))}
            | {"report": str(hunts.report_path(folder, found))}
            for found in hunted.findings
        ],
    }


def as_text(hunted: Hunted) -> str:
    record, said = hunted.record, []
    if record and hunted.calls:
        said.append(f"{findings.tally(record)}, on the {record.device.upper()}.")
    heading = " ".join([f"{hunted.ran.cell.id}:", *said, why_not(hunted)]).strip()
    new_first = sorted(hunted.findings, key=lambda found: (bool(found.known), found.operation))
    listed = (findings.listing(f, hunts.script_path(hunted.folder, f)) for f in new_first)
    return "\n".join([heading, *listed])


def exit_code(run: Run, every: Sequence[Hunted], strict: bool) -> Exit:
    runs = [hunted.ran for hunted in every]
    code = expectations.exit_code(run.workspace.matrix, runs, core_probes(run), strict)
    if strict and any(not found.known for hunted in every for found in hunted.findings):
        return Exit.FINDING
    is_idle = any(hunted.offered and not hunted.calls for hunted in every)
    if code == Exit.DONE and (any(hunted.problem for hunted in every) or (strict and is_idle)):
        return Exit.UNKNOWN
    return code
