"""Splits a conda lock into image layers, so that stacks share most of their bytes."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpumatrix.installers.base import BaseImage, Contents, Recipe, Step
from gpumatrix.installers.conda import prefix, specs
from gpumatrix.installers.dockerfiles import rendered
from gpumatrix.installers.uv import layers
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.lock import Form, Pin
from gpumatrix.util import archive, storage, usage

PREFIX = "/opt/conda"
_TYPICAL_BYTES = 1 << 30

# An image shares a layer only if it shares all below it, so what varies least comes first.
_TITLES = {
    "conda-toolkit": "The CUDA toolkit's libraries",
    "conda-framework": "The framework and the large libraries that it is built on",
    "conda-packages": "Python and the remaining conda packages",
    "conda-cudnn": "cuDNN",
}
_WITH_FRAMEWORK = ("libmagma", "libtorch", "mkl", "nccl", "triton")


def _layer_of(package: str, framework: str) -> str:
    if package in specs.CUDNN:
        return "conda-cudnn"
    if package in (*FRAMEWORKS[framework].conda_packages, *_WITH_FRAMEWORK):
        return "conda-framework"
    return "conda-toolkit" if specs.follows_framework(package) else "conda-packages"


def recipe(contents: Contents, base: BaseImage) -> Recipe:
    stack, packages = contents.stack, contents.lock.of_form(Form.CONDA)
    steps = [
        _layer(name, pins, contents)
        for name in _TITLES
        if (pins := [pin for pin in packages if _layer_of(pin.name, stack.framework) == name])
    ]
    foundation = Step("conda", rendered("conda.Dockerfile", prefix=PREFIX))
    steps += layers.steps(contents, base, PREFIX)
    return Recipe(prefix.installation_at(PREFIX, stack.python), foundation, steps)


def _layer(name: str, pins: Sequence[Pin], contents: Contents) -> Step:
    # Only Python's own package says where pure Python goes.
    python = [pin for pin in contents.lock.of_form(Form.CONDA) if pin.name == "python"]
    replacing = prefix.of_pip(contents) if name in ("conda-framework", "conda-packages") else []
    key = storage.digest(pins, contents.stack.python, replacing)

    def fill(folder: Path) -> None:
        with usage.room_for(_TYPICAL_BYTES):
            prefix.fill(contents, list(dict.fromkeys([*python, *pins])), folder, PREFIX)

    def files() -> list[archive.Member]:
        usage.hold(home := storage.cache("wheels") / f"conda-{key}")
        folder = storage.make_once(home / "files", fill, movable=True)
        records = [prefix.record_of(pin, folder) for pin in pins]
        own = {record.relative_to(folder) for record in records}
        own |= {Path(file) for r in records for file in json.loads(r.read_bytes())["files"]}
        paths = {each for path in own for each in (path, *path.parents[:-1])}
        present = (path for path in sorted(paths) if os.path.lexists(folder / path))
        return [archive.Member(str(path), folder / path) for path in present]

    title = f"{_TITLES[name]}, unpacked from these locked conda packages"
    return replace(layers.layer(name, title, pins, PREFIX, files), key=key)
