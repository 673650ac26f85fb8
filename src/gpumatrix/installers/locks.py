"""The folder of locks, and giving each stack its lock."""

import platform
import re
from pathlib import Path

from gpumatrix import installers
from gpumatrix.model.axes import AXES
from gpumatrix.model.lock import NOWHERE, Lock, Start
from gpumatrix.model.stack import Stack
from gpumatrix.model.terms import DEFAULT
from gpumatrix.util import storage
from gpumatrix.util.errors import BadInput
from gpumatrix.util.privacy import without_credentials
from gpumatrix.util.text import decode

FORMAT = 2  # The newest.
_HEADER = re.compile(r"# gpumatrix lock, format (\d+), of ([\w.-]+)\.$", re.M)


def _inputs_line(stack: Stack) -> str:
    return f"# Made for requirements {key}.\n" if (key := stack.requirements_key) else ""


class LockFolder:
    """Stacks that differ only in what is not installed, such as `env`, share a lock."""

    def __init__(self, folder: Path, wheelhouse: str, disposable: bool = False) -> None:
        """A `disposable` folder is a cache, in which a damaged lock is simply made again."""
        self.folder = folder
        self._wheelhouse, self._disposable = wheelhouse, disposable

    def path(self, stack: Stack) -> Path:
        # An axis that is not set is left out, so that a new one renames no lock.
        asked = [value for n, axis in AXES.items() if axis.locked and (value := getattr(stack, n))]
        source = self._wheelhouse or without_credentials(stack.index)
        asked += map(str, stack.own_files.items())
        key = storage.digest(asked, stack.packages, stack.language, platform.machine(), source)
        return self.folder / f"{stack.contents}-{key[:8]}{installers.of(stack).lock_suffix}"

    def contents(self) -> set[str]:
        """`Stack.contents` of each lock, which spares a large plan a look for every stack."""
        return {file.name.rpartition("-")[0] for file in self.folder.glob("*")}

    def read(self, stack: Stack, outdated_too: bool = False) -> Lock | None:
        """A lock is outdated once the user's own files ask for something else."""
        path = self.path(stack)
        try:
            text = decode(path.read_bytes()).replace("\r\n", "\n")  # As git on Windows leaves it.
            if not (header := _HEADER.match(text)):
                raise ValueError("its first line is not a gpumatrix lock's")
            if int(header[1]) > FORMAT:
                raise BadInput(f"{path}: lock format {header[1]} needs a newer gpumatrix")
            lock = installers.of(stack).parse_lock(header[2], text)
            has_framework = any(pin.name == lock.package for pin in lock.pins)
            if not (has_framework and text.rstrip().endswith("# end")):
                raise ValueError("it is cut short")
        except FileNotFoundError:
            return None
        except ValueError as error:
            if self._disposable:
                return None
            raise BadInput(f"{path}: {error}; `gpumatrix lock --update` rewrites it") from None
        return lock if outdated_too or _inputs_line(stack) in text else None

    def write(self, stack: Stack, lock: Lock) -> None:
        source = "a wheelhouse" if self._wheelhouse else "the package index"
        language, release = stack.language
        storage.write_atomically(
            self.path(stack),
            f"# gpumatrix lock, format {lock.format}, of {lock.package}.\n"
            f"# For {language.title()} {release} on Linux {platform.machine()}, from {source}.\n"
            "# Generated: `gpumatrix lock --update` rewrites it.\n"
            f"{_inputs_line(stack)}{lock.text}# end\n",
        )


def ensure_lock(
    stack: Stack, locks: LockFolder, wheelhouse: Path | None, start: Start = NOWHERE
) -> Lock:
    """The stack's lock, resolved now if there is none. Raises Conflict or Unavailable."""
    if lock := locks.read(stack):
        return lock
    with storage.exclusive(str(locks.path(stack))):
        if lock := locks.read(stack):
            return lock
        if outdated := locks.read(stack, outdated_too=True):  # Only what the edit forces moves.
            start = Start(outdated.pins, held_release(stack, outdated))
        lock = installers.of(stack).resolve(stack, wheelhouse, start)
        locks.write(stack, lock)
        return lock


def held_release(stack: Stack, lock: Lock) -> str:
    """The lock's release of the framework, unless the user's own file decides that."""
    return "" if stack.version == DEFAULT else lock.axes.get("version", "").partition("+")[0]
