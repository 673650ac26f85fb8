"""The worker's line of JSON events to the orchestrator."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

PREFIX = "gpumatrix-event "
LOG_MARKER = "gpumatrix-probe "


class Events:
    """Takes stdout for itself. Whatever else is printed goes to stderr, the log."""

    def __init__(self) -> None:
        self.descriptor = os.dup(1)
        os.dup2(2, 1)
        self._stream = os.fdopen(self.descriptor, "w", encoding="ascii")

    def send(self, event: str, **facts: Any) -> None:
        # The first newline ends any line that a crash or a banner left open.
        self._stream.write(f"\n{PREFIX}{json.dumps(dict(facts, event=event))}\n")
        self._stream.flush()

    def begin(self, probe: str) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os.write(2, f"\n{LOG_MARKER}{probe}\n".encode())
        self.send("begin", probe=probe)
