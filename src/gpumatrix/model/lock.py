"""A lock: the exact packages of a stack. Each installer has a subclass with its own text."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from gpumatrix.util import storage


class Form(StrEnum):
    READY = "ready"  # A wheel, or a package of Julia's.
    SOURCE = "source"  # Its wheel is built inside the stack.
    CONDA = "conda"


@dataclass(frozen=True)
class Pin:
    """The cache and image tags are named after its repr, in which the hashes say enough."""

    name: str
    version: str  # Empty where only building it can tell.
    hashes: tuple[str, ...]
    form: Form = field(default=Form.READY, repr=False)
    url: str = field(default="", repr=False)  # Set where it does not come from an index.
    revision: str = field(default="", repr=False)  # The branch or tag that led to its commit.


@dataclass(frozen=True)
class Lock(ABC):
    package: str  # The pin that is the framework.
    pins: tuple[Pin, ...]

    # Whether any choice of pins from two locks can be installed, to see which of them breaks.
    mixable: ClassVar[bool] = False

    @property
    @abstractmethod
    def text(self) -> str: ...

    @cached_property
    @abstractmethod
    def axes(self) -> dict[str, str]:
        """The framework, CUDA and cuDNN versions that it amounts to."""

    @property
    def format(self) -> int:
        """The oldest that can express it."""
        return 2 if any(pin.url or pin.form != Form.READY for pin in self.pins) else 1

    def of_form(self, *forms: Form) -> tuple[Pin, ...]:
        return tuple(pin for pin in self.pins if pin.form in forms)

    @cached_property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins if pin.version}

    @property
    def origins(self) -> dict[str, str]:
        """Of the pins that are not from an index: conda, or a URL or path."""
        of_conda = dict.fromkeys((pin.name for pin in self.of_form(Form.CONDA)), Form.CONDA.value)
        others = {pin.name: pin.url for pin in self.of_form(Form.READY, Form.SOURCE)}
        return {name: origin for name, origin in (of_conda | others).items() if origin}

    @cached_property
    def digest(self) -> str:
        return storage.digest(self.text)


@dataclass(frozen=True)
class Start:
    """What a resolution keeps: these pins wherever it can, and the framework's release."""

    pins: tuple[Pin, ...] = ()
    release: str = ""


NOWHERE = Start()


@dataclass(frozen=True)
class OwnWheel:
    """The user's package, or one that was built from source. It is alone in a folder."""

    path: Path
    pin: Pin


OwnWheels = tuple[OwnWheel, ...]  # The project's is the last.
