"""What the stages need from an installer: it locks a stack, and fills an image or a venv."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpumatrix.languages.base import Ask
from gpumatrix.model.installation import Installation
from gpumatrix.model.lock import Lock, OwnWheels, Start
from gpumatrix.model.stack import Stack
from gpumatrix.util.archive import Member


@dataclass(frozen=True)
class Contents:
    """What is to be installed, and where from."""

    stack: Stack
    lock: Lock
    wheelhouse: Path | None = None
    own: OwnWheels = ()


@dataclass(frozen=True)
class Step:
    """Instructions of a Dockerfile, and the files that they copy."""

    name: str
    dockerfile: str
    files: Callable[[], Iterable[Member]] = tuple  # Called only if the engine lacks the step.
    key: str = ""  # Tells its files from others that the same instructions could copy.
    network: bool = False
    # Set where the step only copies the folder `name` to this path. That needs no builder.
    copies_to: str = ""


@dataclass(frozen=True)
class BaseImage:
    user: str  # Empty for root.
    ask: Ask  # Its answers are kept for as long as the image is the same.


@dataclass(frozen=True)
class Recipe:
    installation: Installation
    foundation: Step  # Runs as root, with the system packages. It must not depend on the lock.
    steps: Sequence[Step]  # What varies least comes first.


class Installer(ABC):
    lock_suffix: str
    changeable: str  # The folder, inside an installation, to which its package manager writes.
    written_as_it_runs: tuple[str, ...] = ()  # The names of folders there that hold caches.

    @abstractmethod
    def resolve(self, stack: Stack, wheelhouse: Path | None, start: Start) -> Lock:
        """Raises Conflict, or Unavailable where the source let us down."""

    @abstractmethod
    def parse_lock(self, package: str, text: str) -> Lock:
        """From `Lock.text`, with lines of # comments around it. Raises ValueError."""

    @abstractmethod
    def releases(self, contents: Contents, axis: str, good: str, bad: str) -> list[str]:
        """Of `version`, `cudnn` or a package, from `good` to `bad`. Raises BadInput."""

    @abstractmethod
    def recipe(self, contents: Contents, base: BaseImage) -> Recipe:
        """It is asked for on every run, so the work belongs in the steps."""

    @abstractmethod
    def folder_of(self, contents: Contents) -> Path:
        """A folder in the cache, whose name changes whenever what is installed there would."""

    @abstractmethod
    def install(self, contents: Contents) -> Installation:
        """Into that folder, once."""

    def python_packages(self, contents: Contents) -> Mapping[str, str]:
        """The versions of the Python packages that its lock has in other forms than wheels."""
        return {}
