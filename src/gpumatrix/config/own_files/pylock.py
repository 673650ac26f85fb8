"""Reads a pylock.toml, the lock format of PEP 751."""

import re
from collections.abc import Mapping
from typing import Any

from packaging.markers import Marker
from packaging.pylock import Package, PackageSdist, PackageWheel, Pylock

from gpumatrix.config.own_files.entries import Paths, index_of, locked, require_known
from gpumatrix.model.dependencies import Dependency, Pins
from gpumatrix.model.locations import Git, with_subdirectory
from gpumatrix.model.stack import Pinned

_CHOICE = re.compile(r"""["']([\w.-]+)["'] (?:not )?in (extras|dependency_groups)""")
_TRUE, _FALSE = 'os_name == "posix"', 'os_name != "posix"'


def read(data: dict[str, Any], asked: Pinned, paths: Paths) -> Pins:
    lock = Pylock.from_dict(data)
    defaults = lock.default_groups or ()
    require_known("extra", asked.extras, lock.extras or ())
    require_known("group", asked.groups, (*(lock.dependency_groups or ()), *defaults))
    groups = frozenset([*asked.groups, *defaults])
    chosen = {"extras": frozenset(asked.extras), "dependency_groups": groups}

    def decided(choice: re.Match[str]) -> str:
        return _TRUE if Marker(choice[0]).evaluate(chosen, context="lock_file") else _FALSE

    entries = (_entry(p, _CHOICE.sub(decided, str(p.marker or ""))) for p in lock.packages)
    return Pins(
        tuple(map(paths.placed, entries)),
        complete=True,
        requires_python=str(lock.requires_python or ""),
    )


def _sha256(*tables: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"sha256:{hashes['sha256']}" for hashes in tables if "sha256" in hashes)


def _entry(package: Package, marker: str) -> Dependency:
    name, version = package.name, str(package.version or "")
    if vcs := package.vcs:
        url = Git(vcs.url or vcs.path or "", vcs.commit_id, vcs.subdirectory or "").url
        return locked(name, version, marker=marker, url=url.replace("git", vcs.type, 1))
    if folder := package.directory:
        return locked(
            name, version, marker=marker, url=f"{folder.path}/{folder.subdirectory or ''}"
        )
    if archive := package.archive:
        url = with_subdirectory(archive.url or archive.path or "", archive.subdirectory)
        return locked(name, version, marker=marker, url=url, hashes=_sha256(archive.hashes))
    files: list[PackageWheel | PackageSdist] = [*(package.wheels or ())]
    files += [package.sdist] if package.sdist else []
    return locked(
        name,
        version,
        marker=marker,
        hashes=_sha256(*(file.hashes for file in files)),
        index=index_of(package.index or ""),
        files=tuple(file.filename for file in files),
    )
