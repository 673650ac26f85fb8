"""Child processes that may crash or hang, each forked from one that has imported the framework."""

from __future__ import annotations

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Callable, Sequence, TypeVar

from ..main import _NEVER_FORKED, _die_with_parent

Result = TypeVar("Result")
PRELOAD_VARIABLE = "GPUMATRIX_PRELOAD"
START_LIMIT = 300.0
_GRACE_SECONDS = 20
# Starting a child polls the others, and of two threads that poll one, only one learns its code.
_POLLING = threading.Lock()
_phase: Any = None  # In a child: memory that its parent can still read once it has died.


class Died(Exception):
    """The child is gone. `code` is its exit code, or None if it was stopped at its time limit."""

    def __init__(self, code: int | None, phase: str) -> None:
        names = {-member.value: member.name for member in signal.Signals}
        ending = f"died of {names[code]}" if code in names else f"exited with code {code}"
        super().__init__("It did not finish in time." if code is None else f"The process {ending}.")
        self.code, self.phase = code, phase


def enter(phase: str) -> None:
    """In a child: name the step under way, so that a crash is blamed on the right one."""
    if _phase is not None:
        _phase.value = phase.encode()


def _serve(connection: Connection, phase: Any) -> None:
    global _phase
    _phase = phase
    _die_with_parent()
    faulthandler.enable()
    while True:
        try:
            function, arguments, limit = connection.recv()
        except EOFError:
            os._exit(0)  # Frameworks can hang or crash as they shut down.
        signal.alarm(int(limit) + _GRACE_SECONDS)  # In case the parent is no longer there.
        result = function(*arguments)
        signal.alarm(0)
        sys.stdout.flush()
        connection.send(result)


class Sandbox:
    """One child at a time. It starts on demand, and again after it has died."""

    def __init__(self, context: Any) -> None:
        self._context, self._phase = context, context.RawArray("c", 32)
        self._process: Any = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def call(self, function: Callable[..., Result], *arguments: Any, limit: float) -> Result:
        """Run a module-level function in the child. One that raises ends the child."""
        if not self.is_running:
            self._start()
        self._phase.value = b""
        code = None
        try:
            self._connection.send((function, arguments, limit))
            if self._connection.poll(limit):
                result: Result = self._connection.recv()
                return result
        except (EOFError, OSError):
            code = self._exit_code()
        self.close()
        raise Died(code, self._phase.value.decode())

    def _start(self) -> None:
        self._connection, theirs = self._context.Pipe()
        process = self._context.Process(target=_serve, args=(theirs, self._phase))
        with theirs, _POLLING:
            process.start()
        self._process = process

    def _exit_code(self) -> int | None:
        has_ended = wait([self._process.sentinel], _GRACE_SECONDS)
        with _POLLING:
            self._process.join(1 if has_ended else 0)
            code: int | None = self._process.exitcode
        return code

    def close(self) -> None:
        if self.is_running:
            self._process.kill()
            self._exit_code()  # Until then, the child holds its GPU memory.
            self._connection.close()
            self._process = None


def _is_forkable() -> bool:
    from . import preload

    return preload.FORKABLE


def sandboxes(folder: Path, framework: str, modules: Sequence[str] = ()) -> Callable[[], Sandbox]:
    """A maker of sandboxes in which the framework and `modules` are imported already."""
    context: Any = multiprocessing.get_context("spawn")
    if framework not in _NEVER_FORKED:
        os.chdir(folder)  # The fork server finds this package only in its working folder.
        adapter = f"{__name__.rpartition('.')[0]}.adapters.{framework}"
        os.environ[PRELOAD_VARIABLE] = " ".join([adapter, *modules])
        forking = multiprocessing.get_context("forkserver")
        forking.set_forkserver_preload([f"{__name__}.preload"])
        first = Sandbox(forking)
        try:
            context = forking if first.call(_is_forkable, limit=START_LIMIT) else context
        except (Died, OSError, EOFError):
            # The server's socket may not fit under a long TMPDIR. If the stack is at fault, a
            # process that starts from nothing will show it.
            pass
        finally:
            first.close()
    return lambda: Sandbox(context)
