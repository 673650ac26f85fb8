"""Typed look-ups in the data files beside this one. None means unknown."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from gpumatrix.knowledge.release_facts import ARM, THIS_MACHINE
from gpumatrix.knowledge.release_facts import Build as Build
from gpumatrix.knowledge.release_facts import Release as Release
from gpumatrix.knowledge.release_facts import release as release
from gpumatrix.knowledge.release_facts import releases as releases
from gpumatrix.knowledge.tables import table as table
from gpumatrix.util import versions

LAST_CUDNN_FOR_OLD_GPUS = "9.10"  # Maxwell, Pascal and Volta.
# These share a board with an Arm CPU.
_WITH_ARM = frozenset({"gh200", "gb200", "gb300", "gb10"})
_ONLY_WITH_ARM = ("8.7", "11.0", "12.1")
# The conda packages whose version is the toolkit's.
CONDA_TOOLKITS = ("pytorch-cuda", "cuda-version", "cudatoolkit")


@dataclass(frozen=True)
class Toolkit:
    driver: str
    oldest: str
    newest: str


@dataclass(frozen=True)
class CudnnSupport:
    cuda: tuple[str, ...]
    oldest: str
    newest: str


@dataclass(frozen=True)
class Library:
    name: str
    files: str = ""
    wheel: str = ""
    extra: str = ""
    conda: str = ""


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


def first_toolkit(capability: str) -> str | None:
    """The oldest toolkit that compiles for such a GPU."""
    data = table("cuda")
    known = data["toolkit"].items()
    reaching = (name for name, each in known if not versions.older(each["newest"], capability))
    return data["first_toolkit"].get(capability) or next(reaching, None)


@cache
def devel_image(cuda: str) -> str:
    """NVIDIA's image with the compilers of that CUDA; for a bare major, of its newest minor."""
    tags = table("cuda")["devel_image"]
    minor = versions.shorten(cuda, 2)
    known = [tag for name, tag in tags.items() if versions.in_series(name, minor)]
    # A minor that is newer than the data still has its first release.
    first = ".".join([*minor.split("."), "0", "0"][:3])
    return f"nvidia/cuda:{known[-1] if known else f'{first}-devel-ubuntu22.04'}"


def last_driver(capability: str) -> str | None:
    limits: dict[str, str] = table("cuda")["last_driver"]
    return next((last for below, last in limits.items() if versions.older(capability, below)), None)


@cache
def cudnn(version: str) -> CudnnSupport | None:
    for run in table("cuda")["cudnn"]:
        if versions.within(version, *run["releases"]):
            return CudnnSupport(tuple(run["cuda"]), run["oldest"], run.get("newest", ""))
    return None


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
def machine_type(gpu: str, capability: str = "") -> str:
    """That of a host with such a GPU. Where the GPU does not tell, it is this machine's."""
    return ARM if gpu_words(gpu) & _WITH_ARM or capability in _ONLY_WITH_ARM else THIS_MACHINE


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


def packages_of(library: str, packages: Collection[str]) -> list[str]:
    """Like `wheels_of`, with conda's packages after the wheels."""
    of_conda = table("libraries")[library].get("conda", "").split()
    return [*wheels_of(library, packages), *(name for name in of_conda if name in packages)]


def axes_of(packages: Mapping[str, str], framework_package: str) -> dict[str, str]:
    """The framework, CUDA and cuDNN versions that a set of packages amounts to."""
    version = packages.get(framework_package, "")
    # Another framework beside it may bring the wheels of a second CUDA major.
    own = re.search(rf"\b{framework_package.partition('-')[0]}-cuda(\d\d)", " ".join(packages))
    if own and f"nvidia-cuda-runtime-cu{own[1]}" in packages:
        packages = {n: v for n, v in packages.items() if n.endswith(f"-cu{own[1]}")}
    toolkits = [*wheels_of("cudart", packages), *(n for n in CONDA_TOOLKITS if n in packages)]
    cuda = versions.shorten(packages[toolkits[0]], 2) if toolkits else ""
    cudnn = next(iter(packages_of("cudnn", packages)), None)
    if not cuda and (variant := re.search(r"\+cu(\d+)(\d)", version)):
        cuda = f"{variant[1]}.{variant[2]}"
    found = {"version": version, "cuda": cuda, "cudnn": packages[cudnn] if cudnn else ""}
    return {axis: value for axis, value in found.items() if value}
