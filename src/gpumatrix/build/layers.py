"""Splits a lock into image layers, so that the stacks of a matrix share most of their bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpumatrix import archive, knowledge
from gpumatrix.lock.lockfile import Lock, Pin

PREFIX = "/opt/venv"

# An image shares a layer only if it shares all below it, so what varies least comes first.
_TITLES = {
    "toolkit": "The CUDA toolkit's libraries",
    "framework": "The framework and what moves with it",
    "cudnn": "cuDNN",
    "packages": "The remaining packages",
}
_MOVES_WITH_FRAMEWORK = re.compile(r"nvidia-(nccl|nvshmem|cusparselt).*|.*triton|jaxlib|jax-cuda.*")


@dataclass(frozen=True)
class Layer:
    name: str
    title: str
    pins: tuple[Pin, ...]


def _place(package: str, lock: Lock) -> str:
    if package == knowledge.wheel_of("cudnn", [package]):
        return "cudnn"
    if package == lock.package or _MOVES_WITH_FRAMEWORK.fullmatch(package):
        return "framework"
    return "toolkit" if package.startswith("nvidia-") else "packages"


def split(lock: Lock) -> list[Layer]:
    layers = (
        Layer(name, title, tuple(pin for pin in lock.pins if _place(pin.name, lock) == name))
        for name, title in _TITLES.items()
    )
    return [layer for layer in layers if layer.pins]


def relocated(unpacked: Path, layer: Layer, python: str) -> Iterator[archive.Member]:
    """The files of `uv pip install --prefix`, as they must be for the image's own Python."""
    for member in archive.members_of(unpacked, layer.name):
        name = re.sub(r"^(\w+/(?:lib|include/site)/python)3\.\d+", rf"\g<1>{python}", member.name)
        if name == f"{layer.name}/.lock":
            continue
        assert isinstance(member.content, Path)
        if name.startswith(f"{layer.name}/bin/") and (script := _script(member.content)):
            yield archive.Member(name, f"#!{PREFIX}/bin/python\n".encode() + script, True)
        else:
            yield archive.Member(name, member.content)


def _script(file: Path) -> bytes | None:
    """A Python script's text, less the lines that name this machine's interpreter."""
    if not file.is_file():
        return None
    with file.open("rb") as opened:
        # A long path, or one with a space, gets a three-line header that goes through sh.
        header = re.match(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!.*python.*\n", opened.read(4096))
    return file.read_bytes()[header.end() :] if header else None
