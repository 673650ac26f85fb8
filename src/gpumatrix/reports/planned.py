"""The plan: each cell with its prediction."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from gpumatrix.matrix.model import Cell
from gpumatrix.plan.predict import expected_versions
from gpumatrix.workspace import Workspace


def entries(workspace: Workspace, cells: Sequence[Cell]) -> list[dict[str, Any]]:
    existing_lock = cache(workspace.existing_lock)
    listed = []
    for cell in cells:
        stack, lock = cell.stack, existing_lock(cell.stack)
        prediction = workspace.predict(cell, lock)
        expected = expected_versions(stack, lock.axes if lock else {})
        listed.append(
            {
                "id": cell.id,
                "framework": stack.framework,
                **{axis: stack.axes[axis] for axis in expected},
                "host": cell.host.name,
                "tags": stack.tags,
                "requested": stack.axes,
                "resolved": {axis: value for axis, value in expected.items() if value},
                "reachable": cell.host.reachable,
                "prediction": "runnable" if prediction.runnable else "incompatible",
                "cause": prediction.finding.cause,
                "reason": prediction.finding.reason,
                "fix": prediction.finding.fix,
            }
        )
    return listed


def render(listed: Sequence[dict[str, Any]]) -> str:
    width = max(len(entry["id"]) for entry in listed)
    lines = [f"{e['id']:<{width}}  {e['prediction']:<12}  {e['reason']}" for e in listed]
    runnable = sum(entry["prediction"] == "runnable" for entry in listed)
    total = f"{len(listed)} cell{'s' * (len(listed) != 1)}"
    return "\n".join(
        [*lines, f"{total}: {runnable} runnable, {len(listed) - runnable} incompatible"]
    )
