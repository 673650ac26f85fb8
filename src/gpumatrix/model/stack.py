"""A stack: what is inside an image. Its id is made from it, and must stay as it was released."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from pathlib import Path

from gpumatrix.model.axes import AXES, REQUIRED_AXES, TEXT_AXES
from gpumatrix.model.dependencies import CondaPins, Declared, Dependency, Pins
from gpumatrix.model.terms import DEFAULT, NONE
from gpumatrix.util import versions
from gpumatrix.util.privacy import identifying_environment, public_environment, without_credentials
from gpumatrix.util.storage import digest

DEFAULT_BASE = "python:{python}-slim-bookworm"
RUNNING_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_UNSET = {name: ("", axis.implied) for name, axis in AXES.items()}
Pairs = tuple[tuple[str, str], ...]


@lru_cache(maxsize=256)
def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")


@lru_cache(maxsize=256)
def label(name: str) -> str:
    """A name as part of an id. One in another script keeps apart from others by a hash."""
    letters = unicodedata.normalize("NFKD", name)
    if name.isascii():
        return slug(name)[:30]
    in_ascii = slug(letters.encode("ascii", "ignore").decode())
    return slug(f"{in_ascii[:24]}-{digest(letters, length=5)}")


def assignments(variables: Iterable[tuple[str, str]]) -> str:
    return " ".join(f"{name}={value}" for name, value in variables)


def tagged(axis: str, value: str) -> str:
    return f"{axis}{value}" if versions.numbers(value) else f"{axis}-{value}"


@dataclass(frozen=True)
class Pinned:
    """A stack's `from`."""

    file: str
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    members: tuple[str, ...] = ()  # Of a uv workspace.
    environment: str = ""  # Of a pixi.lock.
    root: bool = False  # Whether a lock's own package is installed too.
    build_base: str = ""
    build_env: Pairs = field(default=(), repr=False)
    pins: Pins = field(default=Pins(), compare=False, repr=False)
    folder: Path = field(default=Path(), compare=False, repr=False)  # The matrix's.

    @property
    def key(self) -> list[object]:
        """What is not set is left out, so that released ids stay as they are."""
        later = [self.members, self.environment, self.root]
        return [self.file, self.extras, self.groups, *(later if any(later) else [])]


@dataclass(frozen=True)
class Project:
    """The user's own package. Its placeholders are filled in once the stack is locked."""

    path: str
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    build_base: str = ""
    build_env: Pairs = field(default=(), repr=False)
    declared: Declared = field(default=Declared(), compare=False, repr=False)
    folder: Path = field(default=Path(), compare=False, repr=False)  # The matrix's.

    @property
    def is_wheel(self) -> bool:
        return self.path.endswith(".whl")


@dataclass(frozen=True)
class Stack:
    """What is inside an image. A stack with `image` or `interpreter` exists already."""

    framework: str
    version: str = DEFAULT
    python: str = DEFAULT
    julia: str = ""  # Where this is set, `python` is none.
    installer: str = ""  # Empty: the framework's own.
    cuda: str = DEFAULT
    cudnn: str = DEFAULT
    compat: str = ""
    libraries: str = "wheels"
    packages: Pairs = ()
    system_packages: tuple[str, ...] = ()
    env: Pairs = ()
    env_name: str = ""
    base: str = ""
    index: str = ""
    image: str = ""
    interpreter: str = ""
    pinned: Pinned | None = None
    project: Project | None = None
    gpus: int = 1
    name: str = ""
    variant: str = ""  # Sets it apart from a stack that differs only in a value that looks secret.
    mark: str = field(default="", compare=False)  # What tables show for `variant`.
    published: tuple[str, ...] = field(default=(), compare=False)  # The matrix's `publish_env`.
    tags: tuple[str, ...] = field(default=(), compare=False)
    base_template: str = field(default="", compare=False)  # `base` before it was filled in.

    @property
    def exists(self) -> bool:
        return bool(self.image or self.interpreter)

    @property
    def language(self) -> tuple[str, str]:
        """Its name and version."""
        return ("julia", self.julia) if self.julia else ("python", self.python)

    @property
    def wants_gpu(self) -> bool:
        return self.cuda != NONE

    @property
    def uses_wheels(self) -> bool:
        """Whether CUDA comes from NVIDIA's wheels."""
        return self.wants_gpu and self.libraries == "wheels"

    @property
    def chosen_packages(self) -> dict[str, str]:
        """`packages`, by their names without extras."""
        return {name.partition("[")[0]: wanted for name, wanted in self.packages}

    @property
    def own_files(self) -> dict[str, object]:
        """Which of the user's files have a say in what is installed."""
        pinned, project = self.pinned, self.project
        named = {
            "from": pinned and pinned.key,
            "project": project and [project.path, project.extras, project.groups],
        }
        return {key: value for key, value in named.items() if value}

    @property
    def folder(self) -> Path:
        """What the paths in the user's files are relative to."""
        return own.folder if (own := self.pinned or self.project) else Path()

    @property
    def dependencies(self) -> list[Dependency]:
        """All that the user's own files ask for, apart from conda's packages."""
        pinned, project = self.pinned, self.project
        entries = pinned.pins.entries_for(self.python) if pinned else []
        return entries + (project.declared.needs(self.python, project.extras) if project else [])

    @property
    def conda_pins(self) -> CondaPins:
        return (self.pinned and self.pinned.pins.conda) or CondaPins()

    @property
    def all_variables(self) -> Pairs:
        builds = (own.build_env for own in (self.pinned, self.project) if own)
        return sum(builds, self.env)

    @cached_property
    def axes(self) -> dict[str, str]:
        """Each declared axis and package by name, fit to be published."""
        variables = assignments(public_environment(dict(self.env), self.published).items())
        shown = {
            **{name: without_credentials(getattr(self, name)) for name in TEXT_AXES},
            "env": f"{self.env_name or variables} {self.mark}".strip(),
            "system_packages": " ".join(self.system_packages),
            "from": self.pinned.file if self.pinned else "",
            "project": self.project.path if self.project else "",
            "gpus": str(self.gpus),
            "name": self.name,
        }
        chosen = {name: text for name, text in shown.items() if text not in _UNSET[name]}
        return {name: shown[name] for name in REQUIRED_AXES} | chosen | dict(self.packages)

    @property
    def requirements_key(self) -> str:
        """A hash of what the user's own files ask for; empty if they ask for nothing."""
        pins = self.pinned.pins if self.pinned else Pins()
        asked: list[object] = [*sorted(entry.key for entry in self.dependencies), *pins.sdists]
        asked += pins.conda.key if pins.conda else []
        return digest(asked) if asked else ""

    @cached_property
    def digest(self) -> str:
        # Defaults are left out, so that a new kind of axis changes no existing id.
        values = vars(self)
        declared = {name: values[name] for name, default in _IDENTIFYING if values[name] != default}
        if self.index:
            declared["index"] = without_credentials(self.index)
        if self.env:
            declared["env"] = identifying_environment(dict(self.env))
        declared.pop("pinned", None)
        declared |= self.own_files
        if self.project:
            variables = identifying_environment(dict(self.project.build_env))
            declared["build"] = [self.project.build_base, variables]
        if self.pinned and (self.pinned.build_base or self.pinned.build_env):
            variables = identifying_environment(dict(self.pinned.build_env))
            declared["source builds"] = [self.pinned.build_base, variables]
        return digest(declared, length=8)

    @cached_property
    def contents(self) -> str:
        """The axes that decide what is installed, as a slug."""
        if self.exists:
            source = self.image.rpartition("/")[2] or "interpreter"
            return slug(f"{self.framework}-{source}{'' if self.wants_gpu else '-cpu'}")[:80]
        release = tagged(self.framework, self.version).removesuffix(f"-{DEFAULT}")
        parts = [release, Path(self.pinned.file).name] if self.pinned else [release]
        if self.installer and not self.pinned:
            parts.append(self.installer)
        parts.append("".join(self.language).replace("python", "py"))
        if self.cuda != DEFAULT:
            parts.append(f"cu{self.cuda}" if self.wants_gpu else "cpu")
        if self.cudnn != DEFAULT:
            parts.append(tagged("cudnn", self.cudnn))
        if self.libraries != "wheels":
            parts.append(self.libraries)
        parts += [tagged(name, wanted) for name, wanted in self.packages if wanted != NONE]
        return slug("-".join(parts))[:80]


_IDENTIFYING = [(each.name, each.default) for each in fields(Stack) if each.compare]
