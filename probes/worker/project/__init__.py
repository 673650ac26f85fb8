"""Jobs on the user's own folder: building its wheel, and running its commands."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Iterator

from ..main import PR_SET_PDEATHSIG


@contextlib.contextmanager
def scratch_copy(job: Path) -> Iterator[Path]:
    """One that may be written to. It is outside the cache, as pytest reads the folders above."""
    scratch = Path(tempfile.mkdtemp())
    if not os.access(os.environ.get("HOME", ""), os.W_OK):  # An image's user may have none.
        os.environ["HOME"] = str(scratch)
    try:
        yield Path(shutil.copytree(job / "project", scratch / "project"))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def take_children_along() -> None:
    """If the orchestrator is killed, a compiler or a test suite must not go on without it."""

    def end(*_: object) -> None:
        with contextlib.suppress(OSError):
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    signal.signal(signal.SIGTERM, end)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
