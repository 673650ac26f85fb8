"""Splits a lock into image layers, so that the stacks of a matrix share most of their bytes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from gpumatrix import knowledge
from gpumatrix.installers.base import BaseImage, Contents, Recipe, Step
from gpumatrix.installers.dockerfiles import rendered
from gpumatrix.installers.uv import pythons, wheels
from gpumatrix.installers.uv.resolve import source_of
from gpumatrix.installers.uv.source import Source
from gpumatrix.knowledge.frameworks import is_own_library
from gpumatrix.languages import python
from gpumatrix.model.installation import Installation
from gpumatrix.model.lock import Form, Lock, Pin
from gpumatrix.model.stack import Stack
from gpumatrix.util import archive, storage
from gpumatrix.util.errors import Unavailable

PREFIX = "/opt/venv"

# An image shares a layer only if it shares all below it, so what varies least comes first.
_TITLES = {
    "toolkit": "The CUDA toolkit's libraries",
    "sparse": "cuSPARSELt",
    "framework": "The framework and what moves with it",
    "steady": "Large packages that seldom change",
    "cudnn": "cuDNN",
    "packages": "The remaining packages",
    "built": "The packages that were built from source",
    "project": "The project",
}
_WITH_FRAMEWORK = ("nvidia-nccl", "nvidia-nvshmem")
_STEADY = ("mpmath", "networkx", "sympy")


def _layer_of(package: str, lock: Lock) -> str:
    if package == lock.package or package.startswith(_WITH_FRAMEWORK) or is_own_library(package):
        return "cudnn" if package.startswith("nvidia-cudnn") else "framework"
    if not package.startswith("nvidia-"):
        return "steady" if package in _STEADY else "packages"
    if knowledge.wheel_of("cudnn", [package]):
        return "cudnn"
    return "sparse" if "cusparselt" in package else "toolkit"


def _split(contents: Contents) -> Iterator[tuple[str, Sequence[tuple[Sequence[Pin], Source]]]]:
    lock, own = contents.lock, contents.own
    source = source_of(contents.stack, lock, contents.wheelhouse)
    for name in _TITLES:
        if pins := [pin for pin in lock.of_form(Form.READY) if _layer_of(pin.name, lock) == name]:
            yield name, [(pins, source)]
    from_source = {pin.name for pin in lock.of_form(Form.SOURCE)}
    for name in ("built", "project"):
        if chosen := [w for w in own if (w.pin.name in from_source) == (name == "built")]:
            yield name, [([wheel.pin], Source(wheel.path.parent)) for wheel in chosen]


def split(contents: Contents, target: wheels.Target) -> dict[str, list[wheels.Parcel]]:
    """By layer. A package that is still to be built is in none."""
    return {
        name: [parcel for part in parts for parcel in wheels.parcels(*part, target)]
        for name, parts in _split(contents)
    }


def target_in(base: BaseImage, stack: Stack) -> wheels.Target:
    survey = python.survey(base.ask, stack.python)
    if not (glibc := re.search(r"^libc .*?(?:glibc|version) (2\.\d+)", survey, re.M)):
        raise Unavailable(f"The base image {stack.base} lacks glibc, which GPU packages need.")
    return wheels.Target(stack.python, glibc[1])


def steps(contents: Contents, base: BaseImage, prefix: str) -> list[Step]:
    layers = split(contents, target_in(base, contents.stack))
    return [_layer(name, parcels, prefix) for name, parcels in layers.items()]


def installation_at(prefix: str, minor: str) -> Installation:
    site_packages = f"{prefix}/lib/python{minor}/site-packages"
    return Installation(f"{prefix}/bin/python", minor, prefix, site_packages)


def recipe(contents: Contents, base: BaseImage) -> Recipe:
    minor, layers = contents.stack.python, steps(contents, base, PREFIX)
    foundation = _empty_venv(minor, python.described(python.survey(base.ask, minor)))
    return Recipe(installation_at(PREFIX, minor), foundation, layers)


def _empty_venv(minor: str, found: Sequence[Installation]) -> Step:
    own = [python.executable for python in found if python.version == minor]
    text = rendered(
        "python.Dockerfile",
        copies_python=not own,
        python=own[0] if own else f"/opt/python/bin/python{minor}",
        prefix=PREFIX,
    )
    if own:
        return Step("python", text)
    return Step("python", text, lambda: archive.members_of(pythons.standalone(minor), "python"))


def _layer(name: str, parcels: Sequence[wheels.Parcel], prefix: str) -> Step:
    pins = sorted((pin for parcel in parcels for pin in parcel.pins), key=lambda pin: pin.name)

    def files() -> list[archive.Member]:
        return wheels.files(parcels, f"{prefix}/bin/python")

    return layer(name, f"{_TITLES[name]}, unpacked from these locked wheels", pins, prefix, files)


def layer(
    name: str,
    title: str,
    pins: Sequence[Pin],
    prefix: str,
    files: Callable[[], list[archive.Member]],
) -> Step:
    """`files` gives them by their paths inside `prefix`."""

    def in_context() -> list[archive.Member]:
        return [replace(member, name=f"{name}/{member.name}") for member in files()]

    text = rendered("layer.Dockerfile", name=name, title=title, pins=pins, prefix=prefix)
    return Step(name, text, in_context, storage.digest(pins), copies_to=prefix)
