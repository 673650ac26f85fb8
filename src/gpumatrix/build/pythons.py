"""Finds a Python in an image or on this machine, or has uv fetch one."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from docker.models.images import Image

from gpumatrix import storage
from gpumatrix.engine import Engine
from gpumatrix.errors import Unavailable
from gpumatrix.lock import uv
from gpumatrix.matrix.model import RUNNING_PYTHON

DESCRIBE = (
    "import json, sys, sysconfig; print('python', json.dumps(dict(executable=sys.executable, "
    "version='%d.%d' % sys.version_info[:2], prefix=sys.prefix, "
    "site_packages=sysconfig.get_path('purelib'))))"
)
_SURVEY = """
for python in python3 python "python$1"; do "$python" -c "$2" 2>/dev/null; done
echo "libc $(getconf GNU_LIBC_VERSION 2>/dev/null || /lib*/*/libc.so.6 2>/dev/null)"
"""


@dataclass(frozen=True)
class Python:
    executable: str
    version: str
    prefix: str
    site_packages: str


def described(output: str) -> list[Python]:
    lines = (line for line in output.splitlines() if line.startswith("python {"))
    return [Python(**json.loads(line.removeprefix("python "))) for line in lines]


def survey(engine: Engine, image: Image, minor: str = "3") -> str:
    """What an image says of its Pythons and its C library. It is asked once."""
    file = storage.cache("images") / storage.digest(image.id, minor, _SURVEY, DESCRIBE)
    with storage.exclusive(str(file)):
        if not file.exists():
            command = ["sh", "-c", _SURVEY, "sh", minor, DESCRIBE]
            code, output = engine.output_of(str(image.id), command)
            if code or "libc " not in output:
                raise Unavailable(f"A shell in the image failed with code {code}.", output)
            storage.write_atomically(file, output)
    return file.read_text("utf-8")


def standalone(minor: str) -> Path:
    """The folder of a relocatable Python from uv."""

    def fetch(folder: Path) -> None:
        done = uv.run("python", "install", "--no-bin", f"--install-dir={folder}", minor)
        if done.returncode:
            reason = f"Python {minor} is not there, and uv could not fetch it"
            raise Unavailable(f"{reason}: {uv.complaint(done.stderr)}", done.stderr)

    folder = storage.make_once(storage.cache("pythons") / minor, fetch)
    return max(folder.glob(f"cpython-{minor}.*")).resolve()


def on_this_machine(minor: str) -> Path:
    if minor == RUNNING_PYTHON:
        return Path(sys.executable).resolve()
    found = uv.run("python", "find", "--system", "--no-project", "--no-python-downloads", minor)
    if found.returncode == 0:
        return Path(found.stdout.strip()).resolve()
    return standalone(minor) / "bin" / f"python{minor}"
