"""All that gpumatrix needs to know of a framework, apart from its adapter and its releases."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpumatrix import knowledge
from gpumatrix.knowledge.release_facts import last_with_cuda
from gpumatrix.model.stack import DEFAULT_BASE, RUNNING_PYTHON, Stack
from gpumatrix.model.terms import DEFAULT, Device, Tier
from gpumatrix.probes.gaps import Gap, lack
from gpumatrix.probes.model import Probe
from gpumatrix.util import versions


@dataclass(frozen=True)
class Origin:
    """A package to pick a release of, and any pages of wheels that it comes from instead."""

    package: str
    links: tuple[str, ...] = ()
    variant: str = ""  # The local part of those wheels' versions, such as cu126.


class Framework(ABC):
    name: str  # Also that of its adapter in probes/, and of its module in Python.
    aliases: tuple[str, ...] = ()  # Other names that matrix.yaml and logs may use.
    packages: str  # A pattern for the names that it is published under.
    package = ""  # That name, where there is only one.
    own_libraries = ""  # A pattern for packages, other than NVIDIA's, that its release decides.
    companions: tuple[str, ...] = ()  # Packages whose releases are each made for one of its own.
    # Its package on conda-forge, and then the others by which a file may ask for it.
    conda_packages: tuple[str, ...] = ()
    conda_variant = ""  # The conda package whose build string says cpu or cuda.
    conda_needs: tuple[str, ...] = ("numpy",)  # What its adapter needs beside it.
    reported_with = ""  # A pattern for further packages that a bug report should name.
    library_files = ""  # If it has no module: a glob for its files in site-packages.
    bundled_libraries = ""  # A folder of site-packages in which it ships NVIDIA's libraries.
    language = "python"  # That of its worker, and the axis that holds the language's version.
    installer = "uv"
    default_language_version = RUNNING_PYTHON
    default_base = DEFAULT_BASE
    version_axis = ""  # Another axis that names the same release as `version` does.
    own_index = ""  # Where its builds for other CUDAs are, in a folder for each.
    gpu_files: tuple[str, ...] = ()  # Globs in site-packages, of which only a GPU build has one.
    numpy_2_since = ""  # Earlier releases were built against NumPy 1.
    uses_cudnn = True
    # Whether a release depends on one exact cuDNN, so that the default one can be predicted.
    pins_cudnn = False
    # Whether `cuda: 12.8` selects a build. If not, it pins the toolkit's wheels.
    builds_per_cuda_minor = False
    loads_wheels_since = ""
    runs_on_cpu = True
    # How many workers share a cell's probes. More than one pays where compiling dominates.
    lanes = 1
    cores_per_lane = 2
    tunes_kernels = False  # Whether a process times the candidates for each kernel, and remembers.
    compiles_for = 0.0  # Seconds that a probe may take beyond its limit, to compile its code.
    differentiates = True
    gaps: Sequence[Gap] = ()  # What it lacks by design.
    # Devices on which it sums half precision in half precision, or cuts digits off. That is wrong,
    # and the probes say so, but in the full tier: it is no sign of a broken stack.
    inaccurate_in_half: tuple[Device, ...] = ()

    @abstractmethod
    def origins(self, stack: Stack) -> Iterator[Origin]:
        """Where to look for a build with the stack's CUDA, in order."""

    @abstractmethod
    def requirements(self, stack: Stack, origin: Origin, version: str) -> list[str]:
        """What to install for one release."""

    def tier_of(self, probe: Probe, device: Device) -> Tier:
        inaccurate = device in self.inaccurate_in_half and probe.dtype.endswith("16")
        is_ours = not probe.origin
        return Tier.FULL if inaccurate and is_ours and probe.tier == Tier.CORE else probe.tier

    def lack(self, probe: Probe, capability: str | None) -> str:
        """Why the probe does not apply; empty if it does. `capability` is None on the CPU."""
        if probe.mode.get("companion") == self.name:
            return "The companion is this framework itself."
        if self.language != "python" and not isinstance(probe.operation, str):
            return "Its operation is written in Python."
        return lack(self.gaps, probe, capability)

    def package_among(self, names: Iterable[str]) -> str | None:
        return next((name for name in names if re.fullmatch(self.packages, name)), None)

    def conda_package_among(self, names: Collection[str]) -> str | None:
        return next((name for name in self.conda_packages if name in names), None)

    def companion_limits(self, version: str) -> Mapping[str, str]:
        """By companion: a specifier that keeps out those made for a later release than this."""
        return {}

    def mirrored(self, index: str) -> str:
        """`index`, or the mirror that the user has set for the framework's own."""
        return index

    def wanted_version(self, stack: Stack) -> str:
        return stack.version

    def takes_wheels(self, stack: Stack, version: str) -> bool:
        return stack.uses_wheels and not versions.older(version, self.loads_wheels_since)

    def links(self, pins: Mapping[str, str]) -> tuple[str, ...]:
        """Pages of wheels that hold those of `pins` that the index lacks."""
        return ()

    def faults(self, stack: Stack) -> Iterator[tuple[str, str]]:
        """Each axis that cannot affect this stack, and why."""
        if not self.runs_on_cpu and not stack.wants_gpu:
            yield "cuda", f"{self.name} has no CPU build"

    def advice(self, stack: Stack, version: str) -> str:
        """What to do when the source lacks a wheel that this release needs."""
        release = knowledge.release(self.name, version)
        if not (release and stack.wants_gpu):
            return ""
        build = release.build(stack.cuda if stack.cuda != DEFAULT else release.default)
        if not (build and build.page):
            return ""
        return (
            f"{self.name} {version} has its build for CUDA {build.cuda} only at {build.page}. "
            "Use a later release, or give that page as --find-links in a file that `from` names."
        )

    def cuda_major(self, stack: Stack, version: str) -> str:
        """The major that was asked for, or else the default of the release or the nearest one."""
        release = knowledge.release(self.name, version, python=stack.python)
        if not (release and release.default):
            release = last_with_cuda(self.name, version)
        assert release
        return versions.shorten(stack.cuda, 1) or versions.shorten(release.default, 1)
