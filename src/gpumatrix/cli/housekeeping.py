"""Commands that set a project up and clear up after it: init and clean."""

import shutil
import sys
from typing import Annotated

from typer import Option

from gpumatrix.cli import shared
from gpumatrix.util.errors import BadInput, Unavailable, as_bad_input


def init(matrix: shared.MatrixFile = shared.MATRIX, as_json: shared.Json = False) -> None:
    """Write a matrix.yaml and noxfile.py for this project and GPU."""
    from gpumatrix.hosts import gpus
    from gpumatrix.util import storage
    from gpumatrix.workflows.starter import writing

    if matrix.exists():
        raise BadInput(f"{matrix} exists already; edit it, or name another file with --matrix.")
    try:
        present = gpus.discover()
    except Unavailable:
        present = []
    with as_bad_input():
        start = writing.start(matrix.absolute().parent, present)
    files = {matrix: start.matrix}
    noxfile = matrix.with_name("noxfile.py")
    if noxfile.exists():
        print(f"Kept {noxfile}; `gpumatrix.nox.add_sessions()` adds to it.", file=sys.stderr)
    else:
        files[noxfile] = writing.NOXFILE.format(matrix=matrix.name)
    for path, text in files.items():
        storage.write_atomically(path, text)
    written = list(map(str, files))
    said = f"Wrote {' and '.join(written)}. Next: gpumatrix run"
    shared.show(
        as_json, {"written": written, "notes": start.notes}, "\n".join([*start.notes, said])
    )


def clean(
    images: Annotated[bool, Option("--images", help="Only the images and containers.")] = False,
    cache: Annotated[bool, Option("--cache", help="Only the cache folder.")] = False,
    matrix: Annotated[str, Option(hidden=True)] = "",
    results: Annotated[str, Option(hidden=True)] = "",
    as_json: shared.Json = False,
) -> None:
    """Remove gpumatrix's images, leftover containers and cache. Records and locks stay."""
    from gpumatrix.runtimes.docker.engine import Engine
    from gpumatrix.util import storage

    removed = {"containers": 0, "images": 0, "folders": 0}
    if images or not cache:
        try:
            engine = Engine()
        except Unavailable:
            print("No Docker engine answers, so no image was removed.", file=sys.stderr)
        else:
            removed |= {"containers": engine.reap(), "images": engine.remove_images()}
    if cache or not images:
        for folder in storage.cache_folders():
            shutil.rmtree(folder)
            removed["folders"] += 1
    said = "Removed {images} images, {containers} containers and {folders} cache folders."
    shared.show(as_json, {"removed": removed}, said.format(**removed))
