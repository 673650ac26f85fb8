"""The cache folder, content hashes, and writes that survive a kill at any moment."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

# GPUMATRIX_CACHE may name a folder that holds other things. This marks what `clean` may remove.
_OURS = ".made-by-gpumatrix"


def cache_root() -> Path:
    moved = os.environ.get("GPUMATRIX_CACHE")
    return (
        Path(moved).expanduser().absolute() if moved else platformdirs.user_cache_path("gpumatrix")
    )


def cache(name: str) -> Path:
    folder = cache_root() / name
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / _OURS).touch()
    return folder


def cache_folders() -> list[Path]:
    return sorted(marker.parent for marker in cache_root().glob(f"*/{_OURS}"))


def digest(*values: object, length: int = 12) -> str:
    """A stable hash of JSON-like values."""
    text = json.dumps(values, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def digest_files(files: Iterable[Path]) -> str:
    return digest(sorted((file.name, file.read_text("utf-8")) for file in files))


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def exclusive(name: str) -> FileLock:
    """A lock that holds across threads and processes, so that work is done once."""
    return FileLock(cache("tmp") / f"{digest(name)}.lock")


def make_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Fill `folder` unless that was done. What an interrupted attempt left is discarded."""
    marker = folder / ".complete"
    if not marker.exists():
        with exclusive(str(folder)):
            if not marker.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                fill(folder)
                marker.touch()
    return folder
