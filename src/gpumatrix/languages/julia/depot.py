"""Downloads what a lock names, and lists it as the files of a depot."""

from collections.abc import Iterator
from pathlib import Path

from gpumatrix import archive
from gpumatrix.languages.base import Contents
from gpumatrix.languages.julia import project, registry
from gpumatrix.languages.julia.pkg import Pkg


def download(contents: Contents) -> dict[str, list[Path]]:
    """Each package's folders in the cache: its source, and the artifacts that it selects."""
    lock, pkg = project.manifest_of(contents), Pkg.of(contents.stack, contents.wheelhouse)
    if not any(pkg.depot.glob("registries/*/Registry.toml")):
        registry.up_to_date(pkg)
    late_toolkit = [lock.cuda] if project.has_own_artifacts(lock) and not lock.from_system else []
    folders: dict[str, list[Path]] = {}
    with pkg.project(project.files(contents)) as folder:
        for name, path in pkg.run("download.jl", folder, *late_toolkit):
            folders.setdefault(f"{name}.jl", []).append(Path(path))
    return folders


def members(folders: list[Path], top: str) -> Iterator[archive.Member]:
    """Under `top`, as packages/NAME/SLUG and artifacts/HASH."""
    seen = set()
    for folder in sorted(set(folders)):
        depot = folder.parents[1 if folder.parent.name == "artifacts" else 2]
        inside = folder.relative_to(depot)
        for parent in reversed(inside.parents):
            if parent not in seen:
                seen.add(parent)
                yield archive.Member(str(top / parent), depot / parent)
        yield from archive.members_of(folder, str(top / inside))
