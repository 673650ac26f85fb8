"""Tar streams for the Docker engine, made on the fly: an image's files are too large to hold."""

import os
import stat
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_CHUNK = 1 << 20


@dataclass(frozen=True)
class Member:
    name: str
    content: Path | bytes
    executable: bool = False  # For bytes; a file keeps its own bit.


def members_of(folder: Path, prefix: str, follow_links: bool = False) -> Iterator[Member]:
    yield Member(prefix, folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.is_dir() and (follow_links or not path.is_symlink()):
            yield from members_of(path, f"{prefix}/{path.name}", follow_links)
        else:
            yield Member(f"{prefix}/{path.name}", path.resolve() if follow_links else path)


def _header(member: Member) -> tarfile.TarInfo:
    """Owner, time and umask are left out, so that the same files give the same stream."""
    info = tarfile.TarInfo(member.name)
    if isinstance(member.content, bytes):
        info.size, info.mode = len(member.content), 0o755 if member.executable else 0o644
        return info
    status = member.content.lstat()
    info.mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
    if stat.S_ISDIR(status.st_mode):
        info.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(status.st_mode):
        info.type, info.linkname = tarfile.SYMTYPE, os.readlink(member.content)
    else:
        info.size = status.st_size
    return info


def _pieces(members: Iterable[Member]) -> Iterator[bytes]:
    for member in members:
        info = _header(member)
        yield info.tobuf(tarfile.PAX_FORMAT)
        if isinstance(member.content, bytes):
            yield member.content
        elif info.size:
            with member.content.open("rb") as file:
                yield from iter(lambda: file.read(_CHUNK), b"")
        yield bytes(-info.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def stream(members: Iterable[Member]) -> Iterator[bytes]:
    pending: list[bytes] = []
    size = 0
    for piece in _pieces(members):
        pending.append(piece)
        if (size := size + len(piece)) >= _CHUNK:
            yield b"".join(pending)
            pending, size = [], 0
    if size:
        yield b"".join(pending)
