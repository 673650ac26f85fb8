"""Builds a conda stack in a folder of this machine, and says how it is entered anywhere."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpumatrix.installers.base import Contents
from gpumatrix.installers.conda import channels, packages
from gpumatrix.installers.uv import layers, venv
from gpumatrix.model.conda import build_of
from gpumatrix.model.installation import Installation
from gpumatrix.model.lock import Form, Pin
from gpumatrix.util import storage, usage

# What `conda activate` does. Some packages' scripts expect bash, which a base image may lack.
_IN_BEST_SHELL = 'exec "$(command -v bash || command -v sh)" -c "$0" activate "$@"'
_ACTIVATE = """\
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
  if [ -f "$script" ]; then . "$script" >&2; fi
done
exec "$@"
"""
_KEPT_IN_RECORDS = ("name", "version", "build", "build_number", "subdir", "fn", "files")


def installation_at(prefix: str, python: str) -> Installation:
    return replace(
        layers.installation_at(prefix, python),
        variables={"CONDA_PREFIX": prefix},
        launcher=("sh", "-c", _IN_BEST_SHELL, _ACTIVATE),
    )


def python_packages(contents: Contents) -> dict[str, str]:
    return packages.distributions(channels.of(contents.stack), contents.lock.of_form(Form.CONDA))


def of_pip(contents: Contents) -> list[str]:
    wheels = contents.lock.of_form(Form.READY, Form.SOURCE)
    return sorted({pin.name for pin in (*wheels, *(own.pin for own in contents.own))})


def fill(contents: Contents, pins: Sequence[Pin], folder: Path, prefix: str) -> None:
    """These conda packages, less the files of those that pip's part replaces."""
    packages.install(channels.of(contents.stack), pins, folder, prefix)
    replaced = of_pip(contents)
    for pin in pins:
        record = record_of(pin, folder)
        data = json.loads(record.read_bytes())
        gone = set(_replaced(data["files"], replaced))
        for name in gone:
            (folder / name).unlink(missing_ok=True)
        for parent in sorted({p for name in gone for p in Path(name).parents}, reverse=True):
            with suppress(OSError):  # An empty folder could still be imported.
                (folder / parent).rmdir()
        files = [name for name in data["files"] if name not in gone]
        files += filter(None, (_as_script(folder, name) for name in [*files]))
        # The rest names this machine's cache.
        kept = {key: data[key] for key in _KEPT_IN_RECORDS if key in data}
        record.write_text(json.dumps(kept | {"files": files}, indent=0))


def record_of(pin: Pin, folder: Path) -> Path:
    return folder / "conda-meta" / f"{pin.name}-{pin.version}-{build_of(pin)}.json"


def _replaced(files: list[str], by_pip: Collection[str]) -> Iterator[str]:
    if not packages.distributions_among(files).keys().isdisjoint(by_pip):
        yield from (name for name in files if "/site-packages/" in name)


def _as_script(folder: Path, name: str) -> str:
    """A package may give its variables as JSON. This writes a script for them, and names it."""
    if not re.fullmatch(r"etc/conda/env_vars\.d/[^/]+\.json", name):
        return ""
    variables = json.loads((folder / name).read_bytes()).items()
    lines = (f"export {shlex.quote(f'{key}={value}')}\n" for key, value in variables)
    script = f"etc/conda/activate.d/0-{Path(name).stem}.sh"
    storage.write_atomically(folder / script, "".join(lines), durable=False)
    return script


def folder_of(contents: Contents) -> Path:
    identity = contents.lock.digest, [own.pin for own in contents.own]
    return storage.cache("venvs") / f"{contents.stack.framework}-conda-{storage.digest(*identity)}"


def build(contents: Contents) -> Installation:
    def fill_whole(folder: Path) -> None:
        wheels = venv.wheel_files(contents, folder)
        fill(contents, contents.lock.of_form(Form.CONDA), folder, str(folder))
        venv.put(wheels, folder)

    usage.hold(folder := folder_of(contents))
    storage.make_once(folder, fill_whole)
    return installation_at(str(folder), contents.stack.python)
