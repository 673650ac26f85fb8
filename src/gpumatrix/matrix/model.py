"""What a matrix file means, once it has been read and checked."""

import re
import sys
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

from gpumatrix import versions
from gpumatrix.privacy import public_environment, without_credentials
from gpumatrix.storage import digest

DEFAULT = "default"
NONE = "none"
LATEST = "latest"
DEFAULT_BASE = "python:{python}-slim-bookworm"
RUNNING_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

Pairs = tuple[tuple[str, str], ...]


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")


def _tagged(axis: str, value: str) -> str:
    return f"{axis}{value}" if versions.numbers(value) else f"{axis}-{value}"


@dataclass(frozen=True)
class Stack:
    """What is inside an image. A stack with `image` or `interpreter` exists already."""

    framework: str
    version: str = DEFAULT
    python: str = DEFAULT
    cuda: str = DEFAULT
    cudnn: str = DEFAULT
    libraries: str = "wheels"
    packages: Pairs = ()
    system_packages: tuple[str, ...] = ()
    env: Pairs = ()
    env_name: str = ""
    base: str = ""
    index: str = ""
    image: str = ""
    interpreter: str = ""
    gpus: int = 1
    name: str = ""
    tags: tuple[str, ...] = field(default=(), compare=False)
    base_template: str = field(default="", compare=False)  # `base` before it was filled in.

    @property
    def exists(self) -> bool:
        return bool(self.image or self.interpreter)

    @property
    def wants_gpu(self) -> bool:
        return self.cuda != NONE

    @property
    def uses_wheels(self) -> bool:
        """Whether CUDA comes from NVIDIA's wheels."""
        return self.wants_gpu and self.libraries == "wheels"

    @cached_property
    def axes(self) -> dict[str, str]:
        """Each declared axis and package by name, fit to be published."""
        variables = " ".join(f"{k}={v}" for k, v in public_environment(dict(self.env)).items())
        optional = {
            "libraries": self.libraries if self.libraries != "wheels" else "",
            "env": self.env_name or variables,
            "system_packages": " ".join(self.system_packages),
            "base": self.base,
            "index": without_credentials(self.index),
            "image": self.image,
            "interpreter": self.interpreter,
            "gpus": str(self.gpus) if self.gpus != 1 else "",
            "name": self.name,
        }
        return {
            "framework": self.framework,
            "version": self.version,
            "python": self.python,
            "cuda": self.cuda,
            "cudnn": self.cudnn,
            **{axis: value for axis, value in optional.items() if value},
            **dict(self.packages),
        }

    @cached_property
    def digest(self) -> str:
        # Defaults are left out, so that a new kind of axis changes no existing id.
        declared = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if f.compare and getattr(self, f.name) != f.default
        }
        if self.index:
            declared["index"] = without_credentials(self.index)
        if self.env:
            declared["env"] = public_environment(dict(self.env))
        return digest(declared, length=8)

    @cached_property
    def contents(self) -> str:
        """The axes that decide what is installed, as a slug."""
        if self.exists:
            source = self.image.rpartition("/")[2] or "interpreter"
            return slug(f"{self.framework}-{source}{'' if self.wants_gpu else '-cpu'}")[:80]
        parts = [_tagged(self.framework, self.version), f"py{self.python}"]
        if self.cuda != DEFAULT:
            parts.append(f"cu{self.cuda}" if self.wants_gpu else "cpu")
        if self.cudnn != DEFAULT:
            parts.append(_tagged("cudnn", self.cudnn))
        if self.libraries != "wheels":
            parts.append(self.libraries)
        parts += [_tagged(name, wanted) for name, wanted in self.packages if wanted != NONE]
        return slug("-".join(parts))[:80]


@dataclass(frozen=True)
class Host:
    name: str = "local"
    devices: tuple[str, ...] = ()  # Empty: every idle GPU.
    driver: str = ""
    gpu: str = ""
    reachable: bool = True


@dataclass(frozen=True)
class Cell:
    stack: Stack
    host: Host

    @cached_property
    def id(self) -> str:
        stack = self.stack
        labels = "-".join(slug(text)[:30] for text in (stack.env_name, stack.name, self.host.name))
        return slug(f"{stack.contents}-{labels}-{stack.digest}")

    @cached_property
    def axes(self) -> dict[str, str]:
        host = self.host
        declared = {"host": host.name, "driver": host.driver, "gpu": host.gpu}
        return self.stack.axes | {axis: value for axis, value in declared.items() if value}

    @property
    def tags(self) -> tuple[str, ...]:
        return self.stack.tags

    @property
    def resolved(self) -> dict[str, str]:
        """Empty: what selects a cell must not depend on what `latest` is today."""
        return {}


@dataclass(frozen=True)
class Selector:
    """Matches a cell that has, for every key, one of the values."""

    terms: tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class Expectation:
    """A known failure. With no `probe` it covers the whole cell."""

    cells: Selector
    reason: str
    probe: str = ""
    status: str = ""
    where: str = ""


@dataclass(frozen=True)
class Matrix:
    folder: Path
    cells: tuple[Cell, ...]
    hosts: tuple[Host, ...] = (Host(),)
    wheelhouse: str = ""
    expect: tuple[Expectation, ...] = ()

    def path(self, declared: str) -> Path:
        return self.folder / Path(declared).expanduser()

    @property
    def wheels(self) -> Path | None:
        return self.path(self.wheelhouse) if self.wheelhouse else None
