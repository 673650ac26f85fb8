"""What loaded is what was tested: compares a cell's libraries with what it asked for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from gpumatrix import knowledge
from gpumatrix.model.record import LoadedLibrary
from gpumatrix.model.terms import Cause, Finding
from gpumatrix.util import versions

_FIX = "Take the other copy off LD_LIBRARY_PATH, or install the version that you want tested."
_TITLES = {"cudnn": "cuDNN", "cublas": "cuBLAS"}


def by_library(loaded: Iterable[LoadedLibrary]) -> dict[str, list[LoadedLibrary]]:
    """The files that loaded, under the library that each is a part of."""
    grouped = defaultdict(list)
    for file in loaded:
        if library := knowledge.library_of_file(file.name):
            grouped[library.name].append(file)
    return dict(grouped)


def _found(file: LoadedLibrary) -> str:
    return f"{file.version or 'an unknown version'} from {PurePath(file.path).parent}"


def _proves(file: LoadedLibrary, wanted: str) -> bool:
    """A bare major, as in libcublas.so.13, does not prove a minor."""
    precise = len(versions.numbers(file.version)) >= min(2, len(versions.numbers(wanted)))
    return precise and versions.agree(file.version, wanted)


def _mixed(libraries: Mapping[str, list[LoadedLibrary]]) -> Finding | None:
    for name, title in _TITLES.items():
        files = libraries.get(name, [])
        for first, second in ((a, b) for a in files for b in files):
            # Two majors have different file names and can live side by side; two minors cannot.
            same_major = versions.agree(versions.shorten(first.version, 1), second.version)
            if same_major and not versions.agree(first.version, second.version):
                reason = (
                    f"A mix of two {title}s loaded: lib{first.name} is {_found(first)}, "
                    f"and lib{second.name} is {_found(second)}."
                )
                return Finding(Cause.LIBRARY_MISMATCH, reason, _FIX)
    return None


def _not_as_asked(title: str, wanted: list[str], files: list[LoadedLibrary]) -> Finding | None:
    for file in files if wanted else []:
        if not any(_proves(file, version) for version in wanted):
            reason = f"The stack has {title} {wanted[0]}, but lib{file.name} is {_found(file)}."
            return Finding(Cause.LIBRARY_MISMATCH, reason, _FIX)
    return None


def mismatch(
    requested: Mapping[str, str], pins: Mapping[str, str], loaded: Iterable[LoadedLibrary]
) -> Finding | None:
    libraries = by_library(loaded)
    findings = [_mixed(libraries)]
    for name, files in libraries.items():
        locked = [pins[package] for package in knowledge.packages_of(name, pins)]
        findings.append(_not_as_asked(_TITLES.get(name, name), locked, files))
    if requested.get("libraries") != "system" and (artifact := pins.get("CUDNN_jll.jl")):
        locked = [versions.shorten(artifact, 2)]
        findings.append(_not_as_asked("cuDNN", locked, libraries.get("cudnn", [])))
    if versions.numbers(cudnn := requested["cudnn"]):
        findings.append(_not_as_asked("cuDNN", [cudnn], libraries.get("cudnn", [])))
    if cuda := versions.shorten(requested["cuda"], 2):
        findings.append(_not_as_asked("CUDA", [cuda], _toolkit_files(libraries)))
    return next(filter(None, findings), None)


def _toolkit_files(libraries: Mapping[str, list[LoadedLibrary]]) -> list[LoadedLibrary]:
    """The files whose version is the toolkit's own, where it can be told."""
    files = [*libraries.get("cudart", []), *libraries.get("nvrtc", [])]
    # CUDA.jl's compiler is a package apart from its runtime, and may be of a newer minor.
    files = [file for file in files if file.package != "CUDA_Compiler_jll"]
    return [file for file in files if len(versions.numbers(file.version)) >= 2]


def axes_of(loaded: Iterable[LoadedLibrary]) -> dict[str, str]:
    """The CUDA and cuDNN that ran, for a stack that has no lock to say."""
    libraries = by_library(loaded)
    cuda = [versions.shorten(file.version, 2) for file in _toolkit_files(libraries)]
    cudnn = [file.version for file in libraries.get("cudnn", [])]
    return {axis: found[0] for axis, found in [("cuda", cuda), ("cudnn", cudnn)] if found}


def not_exercised(requested: Mapping[str, str], loaded: Iterable[LoadedLibrary]) -> list[str]:
    """The axes that were asked for, and that no loaded library bears out."""
    ran = axes_of(loaded)
    asked = (axis for axis in ("cuda", "cudnn") if requested[axis] not in ("default", "none"))
    return [axis for axis in asked if axis not in ran]
