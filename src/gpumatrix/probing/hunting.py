"""Starts a hunt in a cell, and passes on what it reports."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from gpumatrix.model.gpu import Gpu
from gpumatrix.model.terms import Device
from gpumatrix.probes.worker import hunting
from gpumatrix.probing import interference, protocol
from gpumatrix.probing.job import START_LIMIT, worker_folder
from gpumatrix.runtimes.base import Environment
from gpumatrix.util import logs
from gpumatrix.util.errors import Unavailable

_PATIENCE = 4 * START_LIMIT  # For the start, which has several steps. It then reports each second.


@dataclass(frozen=True)
class Wish:
    seconds: float
    seed: int = 0
    operations: Sequence[str] = ("*",)
    # Where every stream ends; or, to make another hunt's calls, where each of that one's did.
    draws: Mapping[str, Sequence[int]] | int | None = None
    survey: Sequence[JsonValue] | None = None  # What that hunt read from its framework.


def huntable() -> list[str]:
    """The frameworks that have generators."""
    return sorted(path.parent.name for path in Path(hunting.__file__).parent.glob("*/runtime.py"))


def follow(environment: Environment, gpus: Sequence[Gpu], wish: Wish) -> Iterator[protocol.News]:
    """Raises Unavailable if the hunt stops before its end."""
    framework = environment.framework
    job = {
        "framework": framework,
        "device": Device.GPU if gpus else Device.CPU,
        "is_exclusive": any(gpu.exclusive for gpu in gpus),
        "seconds": wish.seconds,
        "seed": wish.seed,
        "operations": [glob.removeprefix(f"{framework}.") for glob in wish.operations],
        "survey": wish.survey,
        "draws": wish.draws,
    }
    problem = ""
    with (
        worker_folder(framework, "hunting.main", job, {}) as folder,
        environment.launch(folder, gpus) as worker,
    ):
        listener = protocol.Listener(worker)
        with suppress(TimeoutError):
            while event := listener.next_event(time.monotonic() + _PATIENCE):
                if isinstance(event, protocol.Broken):
                    problem = event.error
                elif isinstance(event, protocol.News):
                    yield event
                    if isinstance(event, protocol.Hunting) and event.is_over:
                        return
            interference.check_exit(worker.exit_code())
    listener.drain()
    log = listener.whole_log()
    why = logs.one_line(problem) or logs.exception_line(log)
    raise Unavailable(f"The hunt stopped before its end. {why}".strip(), log)
