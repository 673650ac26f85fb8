"""Addresses in a conda channel, which say all that a lock needs of a package."""

import platform
import re

from gpumatrix.model import locations
from gpumatrix.model.lock import Form, Pin

FORGE = "https://conda.anaconda.org/conda-forge"
SUBDIR = "linux-64" if platform.machine() == "x86_64" else f"linux-{platform.machine()}"
_FILE = re.compile(r"([\w.-]+)-([\w.+!]+)-([\w.+]+)\.(conda|tar\.bz2)", re.ASCII)


def _parts(url: str) -> re.Match[str]:
    if not (parts := _FILE.fullmatch(locations.file_name(url))) or url.count("/") < 2:
        raise ValueError(f"{locations.public(url)[-60:]!r} is not a conda package's address")
    return parts


def pin_at(url: str, digest: str) -> Pin:
    """`digest` is a SHA-256, an MD5 or empty. Raises ValueError."""
    hashes = (f"{'md5' if len(digest) == 32 else 'sha256'}:{digest}",) if digest else ()
    parts = _parts(url)
    return Pin(parts[1].lower(), parts[2], hashes, Form.CONDA, url)


def build_of(pin: Pin) -> str:
    return _parts(pin.url)[3]


def channel_of(url: str) -> str:
    return url.rsplit("/", 2)[0]
