"""Hands the bytecode that one container of a stack compiled to the next, as a venv keeps its own.

Compiling whole wheels into the image would cost more than the few imports that a cell makes.
"""

import io
import tarfile
from contextlib import suppress
from pathlib import PurePosixPath

from docker.errors import APIError, DockerException
from docker.models.containers import Container

from gpumatrix.util import storage

_FOLDER = PurePosixPath("/tmp/.gpumatrix-bytecode")
VARIABLES = {"PYTHONPYCACHEPREFIX": str(_FOLDER)}
_WORTH_KEEPING = 1 << 20  # More than the bytecode of a job's own files.
_TRIES = 4
_END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)


def _copied_from(container: Container) -> bytes:
    """Podman loses a copy that meets the container's exit, or the unmounting that follows it.

    It then answers with an error, or with success and no archive. Each of the two happens once.
    """
    for _ in range(_TRIES):
        with suppress(APIError):
            if (packed := b"".join(container.get_archive(str(_FOLDER))[0])).endswith(_END_OF_TAR):
                return packed
    return b""


class Bytecode:
    def __init__(self, identity: str, prefix: str, minor: str) -> None:
        self._file = storage.cache("bytecode") / storage.digest(identity) / "files.tar"
        # Python tells stale bytecode by time and size, and a job's files all have one time. So
        # only that of the stack's packages and the standard library can be passed on.
        homes = prefix, "/usr", "/opt/python"
        self._homes = tuple(f"{_FOLDER.name}{home}/" for home in homes)
        self._library = f"/lib/python{minor}/"

    def give(self, container: Container) -> None:
        if packed := storage.read_checked(self._file):
            container.put_archive("/", packed)

    def take(self, container: Container) -> None:
        with suppress(DockerException, OSError, tarfile.TarError):  # It only saves time.
            packed = _copied_from(container)
            known = self._file.stat().st_size if self._file.exists() else 0
            if len(packed) > known + _WORTH_KEEPING:
                storage.write_checked(self._file, self._of_the_stack(packed))

    def _of_the_stack(self, packed: bytes) -> bytes:
        kept = io.BytesIO()
        with (
            tarfile.open(fileobj=io.BytesIO(packed)) as found,
            tarfile.open(fileobj=kept, mode="w", format=tarfile.GNU_FORMAT) as copy,
        ):
            for member in found:
                name = member.name
                is_ours = member.isfile() and name.startswith(self._homes) and self._library in name
                if is_ours or member.isdir():
                    entry = tarfile.TarInfo(f"{_FOLDER.parent.name}/{name}")
                    # The image's user may be anyone, and adds to it.
                    entry.type, entry.size, entry.mode = member.type, member.size, 0o777
                    copy.addfile(entry, found.extractfile(member))
        return kept.getvalue()
