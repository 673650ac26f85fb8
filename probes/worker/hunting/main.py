"""The hunt's root process, which sets the lanes up and gives each a thread."""

from __future__ import annotations

import json
import os
import sys
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Collection

from ..events import Events
from ..main import _die_with_parent
from ..sandbox import sandboxes
from . import child, room
from .calls import matching
from .dialect import dialect_of, runtime_module
from .draws import Setting
from .hunt import Hunt
from .lanes import Broken, Lane
from .schedule import Schedule
from .streams import PLANS
from .surveying import surveyed

_ONE_THREAD = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_OVERTIME = 10.0  # For the calls that are under way at the end, and for shrinking the last one.


def _plans_of(index: int, lanes: int, heavy: int, plans: Collection[str]) -> list[str]:
    """Three lanes are enough to rehearse the calls of each heavy one."""
    compiles = room.compiles(index, lanes) or list(plans) == ["programs"]
    rehearses = index < 3 * heavy or not heavy
    return [
        name
        for name in plans
        if (rehearses or not PLANS[name].is_heavy) and (compiles or name != "programs")
    ]


def _hunt(folder: Path, job: dict[str, Any], events: Events) -> None:
    framework, device = job["framework"], job["device"]
    dialect = dialect_of(framework, device)
    for name, value in {**dict.fromkeys(_ONE_THREAD, "1"), **dialect.variables}.items():
        os.environ.setdefault(name, value)
    setting = Setting(device, dialect.layouts, dialect.revisits)
    maker = sandboxes(folder, framework, [runtime_module(framework), child.__name__])
    lanes, heavy = (
        [Lane(framework, dialect, setting, maker(), allowance) for allowance in allowances]
        for allowances in room.measured(maker(), device, job["is_exclusive"])
    )
    survey = job["survey"]
    if survey is None:
        survey = surveyed(lanes, job["operations"], device) if dialect.surveys else []
    offered = dialect.generators(survey)
    wanted = matching({each.operation for each in offered}, job["operations"])
    events.send("surveyed", survey=survey, operations=len(wanted))
    generators = [each for each in offered if each.operation in wanted]
    schedule = Schedule(generators, setting, job["seed"], dialect.compiler_warm_up, job["draws"])
    pool = ThreadPoolExecutor(len(lanes) + len(heavy))
    list(pool.map(Lane.started, lanes + heavy if generators else ()))

    hunt = Hunt(schedule, job["seconds"], events)
    for lane in lanes + heavy:
        lane.deadline = hunt.deadline + _OVERTIME
    running = set()
    for index, lane in enumerate(lanes):
        lane.heavy = heavy[index % len(heavy)] if heavy else lane
        plans = _plans_of(index, len(lanes), len(heavy), schedule.seconds)
        running.add(pool.submit(hunt.run, lane, plans))
    while running:
        done, running = wait(running, timeout=1, return_when=FIRST_EXCEPTION)
        for each in done:
            each.result()
        hunt.report(is_over=not running)


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text("utf-8"))
    _die_with_parent()
    sys.setswitchinterval(0.001)  # A lane's sandbox is idle while its thread waits.
    events = Events()
    try:
        _hunt(folder, job, events)
    except Broken as error:
        events.send("broken", stage="start", device=None, error=str(error))
    except Exception:
        sys.excepthook(*sys.exc_info())
    sys.stdout.flush()
    os._exit(0)
