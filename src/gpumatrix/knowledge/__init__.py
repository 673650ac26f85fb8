"""Typed look-ups in the data files beside this one. None means unknown."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gpumatrix import versions


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Toolkit:
    driver: str
    oldest: str
    newest: str


@dataclass(frozen=True)
class Cudnn:
    cuda: tuple[str, ...]
    oldest: str


@dataclass(frozen=True)
class Build:
    cuda: str
    since: str = ""
    cudnn: str = ""
    cubins: str = ""
    ptx: str = ""
    oldest: str = ""


@dataclass(frozen=True)
class Release:
    first: str
    last: str
    python: tuple[str, ...]
    default: str
    builds: tuple[Build, ...]

    def build(self, cuda: str) -> Build | None:
        """The build for `cuda`. For a bare major: the default if that fits, or else the newest."""
        fitting = [
            build
            for build in self.builds
            if versions.agree(build.cuda, cuda) and not versions.older(cuda, build.since)
        ]
        preferred = [build for build in fitting if build.cuda == self.default]
        return (preferred or fitting)[-1] if fitting else None


@dataclass(frozen=True)
class Library:
    name: str
    files: str = ""
    wheel: str = ""
    extra: str = ""


@cache
def toolkits(cuda: str) -> tuple[Toolkit, ...]:
    """The known toolkits that `cuda` can mean, oldest first."""
    known = table("cuda")["toolkit"].items()
    return tuple(Toolkit(**facts) for name, facts in known if versions.agree(name, cuda))


def driver_floor(cuda: str) -> str | None:
    """The oldest driver that runs `cuda`, counting minor-version compatibility."""
    floors = [toolkit.driver for toolkit in toolkits(cuda)[:1]]
    if floor := table("cuda")["driver_floor"].get(versions.shorten(cuda, 1)):
        floors.append(floor)
    # A tie goes to the major's floor: 580 is lower than 580.65.06.
    return min(floors, key=versions.numbers, default=None)


def newest_cuda(driver: str) -> str | None:
    """The newest CUDA major that `driver` runs or, before CUDA 11, the newest toolkit."""
    data = table("cuda")
    early = {name: facts for name, facts in data["toolkit"].items() if versions.older(name, "11")}
    floors: dict[str, str] = {name: facts["driver"] for name, facts in early.items()}
    floors |= data["driver_floor"]
    usable = [cuda for cuda, floor in floors.items() if not versions.older(driver, floor)]
    return max(usable, key=versions.numbers, default=None)


def last_driver(capability: str) -> str | None:
    limits: dict[str, str] = table("cuda")["last_driver"]
    return next((last for below, last in limits.items() if versions.older(capability, below)), None)


@cache
def cudnn(version: str) -> Cudnn | None:
    for run in table("cuda")["cudnn"]:
        if versions.within(version, *run["releases"]):
            return Cudnn(tuple(run["cuda"]), run["oldest"])
    return None


@cache
def releases(framework: str) -> tuple[Release, ...]:
    return tuple(
        Release(
            first=run["releases"][0],
            last=run["releases"][1],
            python=tuple(run.get("python", ())),
            default=run["default"],
            builds=tuple(Build(**build) for build in run["builds"]),
        )
        for run in table("frameworks").get(framework, [])
    )


@cache
def release(framework: str, version: str) -> Release | None:
    if re.search(r"dev|a|b|rc", version.partition("+")[0]):
        return None  # Nightlies are built for other CUDAs than the release that they lead to.
    return next((r for r in releases(framework) if versions.within(version, r.first, r.last)), None)


def gpu_words(name: str) -> frozenset[str]:
    spaced = re.sub(r"(?i)(rtx|gtx)(?=\d)|(?<=\d)(?=ti\b)", r"\g<0> ", name)
    return frozenset(re.findall(r"[a-z0-9]+", spaced.lower()))


@cache
def capability(gpu: str) -> str | None:
    """The compute capability of a model such as "Tesla V100-SXM2-16GB", or of "sm_86"."""
    if direct := re.fullmatch(r"(?:sm_?)?(\d\d?)\.?(\d)", gpu.lower()):
        return f"{direct[1]}.{direct[2]}"
    words = gpu_words(gpu)
    fitting = [
        (len(gpu_words(model)), str(level))
        for level, models in table("gpus").items()
        for model in models
        if gpu_words(model) <= words
    ]
    return max(fitting)[1] if fitting else None


@cache
def libraries() -> tuple[Library, ...]:
    return tuple(Library(name, **facts) for name, facts in table("libraries").items())


@cache
def library_of_file(name: str) -> Library | None:
    """The library that a file named lib<name>.so belongs to."""
    return next((lib for lib in libraries() if re.fullmatch(lib.files or lib.name, name)), None)


@cache
def _less_cuda_suffix(package: str) -> str:
    return re.sub(r"-cu\d\d$", "", package)


def wheels_of(library: str, packages: Iterable[str]) -> list[str]:
    """Those of `packages` that hold the library."""
    stem = table("libraries")[library].get("wheel")
    return [package for package in packages if _less_cuda_suffix(package) == stem]


def wheel_of(library: str, packages: Iterable[str]) -> str | None:
    return next(iter(wheels_of(library, packages)), None)
