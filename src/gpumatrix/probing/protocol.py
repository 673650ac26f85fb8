"""Reads a worker's events. They come from the stack under test, so each is checked."""

import base64
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from gpumatrix.diagnosis.logs import FoldedLog
from gpumatrix.outcomes import Device
from gpumatrix.probes.references import Array
from gpumatrix.probes.worker.events import LOG_MARKER, PREFIX
from gpumatrix.records.model import LoadedLibrary, Model
from gpumatrix.runtimes.base import Worker

_MAX_EVENT_BYTES = 256 << 20
_MAX_LOG_LINE = 4096
# Past this, a probe's output is only counted, so that a flood cannot starve the events.
_MAX_LOG_BYTES = 4 << 20


class EncodedArray(Model):
    stored: Annotated[str, Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")]
    shape: tuple[int, ...]
    data: str

    def decode(self) -> Array:
        return np.frombuffer(base64.b64decode(self.data), self.stored).reshape(self.shape)


class Facts(Model):
    """What the worker learns on its way up."""

    event: Literal["starting", "imported", "started"]
    python: str = ""
    packages: dict[str, str] = Field(default_factory=dict)
    version: str = ""
    cuda: str = ""
    gpu: str = ""
    driver_cuda: str = ""


class Broken(Model):
    event: Literal["broken"]
    stage: str
    device: Device | None
    error: str


class Loaded(Model):
    event: Literal["loaded"]
    libraries: tuple[LoadedLibrary, ...]


class Begin(Model):
    event: Literal["begin"]
    probe: str


class End(Model):
    event: Literal["end"]
    probe: str
    outcome: Literal["done", "raised", "crashed", "unsupported", "skipped"]
    error: str = ""
    calls: tuple[dict[str, EncodedArray], ...] = ()
    changed: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ()
    seconds: float | None = None


class Exited(Model):
    event: Literal["exited"]
    code: int


class Finished(Model):
    """One of the user's commands has ended."""

    event: Literal["finished"]
    code: int
    touched_gpu: bool
    junit: str | None


Event = Facts | Broken | Loaded | Begin | End | Exited | Finished
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])


class _Lines:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._open = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            yield bytes(self._open + piece)
            self._open.clear()
        self._open += rest[: max(0, self._limit - len(self._open))]


class Listener:
    """Follows one worker. `logs` has what was printed during each probe, and under "" before."""

    def __init__(self, worker: Worker) -> None:
        self.logs: defaultdict[str, FoldedLog] = defaultdict(FoldedLog)
        self._events: queue.Queue[Event | Exception | None] = queue.Queue()
        self._thread = threading.Thread(target=self._follow, args=[worker], daemon=True)
        self._thread.start()

    def next_event(self, deadline: float) -> Event | None:
        """None when the worker has ended. Raises TimeoutError at the deadline."""
        try:
            event = self._events.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            raise TimeoutError from None
        if isinstance(event, Exception):
            raise event
        return event

    def drain(self) -> None:
        """Wait for the last of the log, once the worker has been stopped."""
        self._thread.join(timeout=10)

    def _follow(self, worker: Worker) -> None:
        events, log = _Lines(_MAX_EVENT_BYTES), _Lines(_MAX_LOG_LINE)
        prefix, marker = PREFIX.encode(), LOG_MARKER.encode()
        probe, logged = "", 0
        try:
            for out, err in worker.output:
                for line in events.feed(out):
                    if line.startswith(prefix):
                        with suppress(ValidationError):
                            self._events.put(_EVENT.validate_json(line[len(prefix) :]))
                if (logged := logged + len(err)) > _MAX_LOG_BYTES and marker not in err:
                    continue
                for line in log.feed(err):
                    if line.startswith(marker):
                        probe, logged = line[len(marker) :].decode(errors="replace"), 0
                    else:
                        self.logs[probe].add(line.decode(errors="replace"))
        except Exception as error:
            self._events.put(error)
        self._events.put(None)
