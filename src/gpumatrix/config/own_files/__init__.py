"""Reads the files of the user's that a stack names. Each function raises ValueError."""

from dataclasses import replace
from pathlib import Path

from gpumatrix.config.own_files import metadata, pins
from gpumatrix.config.own_files.entries import Paths
from gpumatrix.config.schema import FromEntry, ProjectEntry
from gpumatrix.model.stack import Pinned, Project


def pinned(folder: Path, entry: FromEntry) -> Pinned:
    asked = Pinned(
        entry.file,
        extras=tuple(sorted(set(entry.extras))),
        groups=tuple(sorted(set(entry.groups))),
        members=tuple(sorted(set(entry.members))),
        environment=entry.environment,
        root=entry.root,
        build_base=entry.build_base,
        build_env=tuple(sorted(entry.build_env.items())),
        folder=folder,
    )
    return read(asked)


def read(asked: Pinned, copy: Path | None = None) -> Pinned:
    """With the pins that its file holds, or that a `copy` of that file does."""
    file = asked.folder / Path(asked.file).expanduser()
    return replace(asked, pins=pins.read(copy or file, asked, Paths(file.parent, asked.folder)))


def project(folder: Path, entry: ProjectEntry) -> Project:
    chosen = tuple(sorted(set(entry.extras))), tuple(sorted(set(entry.groups)))
    if entry.path.endswith(".whl"):
        if unused := entry.model_fields_set & {"build_base", "build_env", "groups"}:
            raise ValueError(f"`{min(unused)}` cannot affect a ready wheel")
        return Project(entry.path, *chosen, folder=folder)
    declared = metadata.of_folder(folder / Path(entry.path).expanduser(), *chosen, folder)
    variables = tuple(sorted(entry.build_env.items()))
    return Project(entry.path, *chosen, entry.build_base, variables, declared, folder)
