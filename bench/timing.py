"""Runs gpumatrix as a user does, and measures it from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

# An installed package has its bytecode, and many CI images forbid writing any.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass(frozen=True)
class Timed:
    seconds: float
    memory: int  # The peak, in bytes.
    output: str

    @property
    def cells(self) -> list[dict[str, Any]]:
        return json.loads(self.output)["cells"]


def timed(*command: object) -> Timed:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        for file in (output, log):
            file.seek(0)
        if status:
            sys.exit(log.read()[-4000:])
        return Timed(seconds, used.ru_maxrss << 10, output.read())


def gpumatrix(*arguments: object) -> Timed:
    return timed(sys.executable, "-m", "gpumatrix", *arguments)
