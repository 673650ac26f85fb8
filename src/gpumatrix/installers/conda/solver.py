"""Asks py-rattler for a solution, and tells a conflict from a channel that lacks a package."""

import os
import platform
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpumatrix.installers.conda import calls
from gpumatrix.installers.conda.channels import Channels
from gpumatrix.model import locations
from gpumatrix.model.conda import FORGE, SUBDIR
from gpumatrix.model.lock import Pin
from gpumatrix.util.errors import Conflict, NotInSource

if TYPE_CHECKING:
    from rattler import MatchSpec, RepoDataRecord

ANY_CUDA = "99"
_GLIBC = "2.35"  # Ubuntu 22.04's, and older than the default base image's.


def solve(
    source: Channels,
    specs: Sequence[str],
    cuda: str,
    preferred: Sequence[Pin] = (),
    held: Sequence[Pin] = (),
) -> list[Pin]:
    """As on a machine whose driver runs `cuda`; if that is empty, one with no GPU.

    What is `held` cannot move, and its own needs are taken as met.
    The solver words a missing package like a conflict. Only parts that each solve can conflict.
    """
    try:
        return _solve(source, specs, cuda, preferred, held)
    except Conflict as conflict:
        blamed = re.findall(
            r"([\w.-]+) [^:]*?cannot be installed|found for ([\w.-]+)", str(conflict)
        )
        for spec in (s for s in specs if _spec(source, s).name.normalized in sum(blamed, ())):
            try:
                _solve(source, [spec], ANY_CUDA, (), ())
            except Conflict as alone:
                raise NotInSource(f"The conda channels lack a package: {alone}") from None
        raise


def _solve(
    source: Channels, specs: Sequence[str], cuda: str, preferred: Sequence[Pin], held: Sequence[Pin]
) -> list[Pin]:
    from rattler import ChannelPriority, GenericVirtualPackage, PackageName, Version, solve
    from rattler.package import BuildString

    glibc = os.environ.get("CONDA_OVERRIDE_GLIBC") or _GLIBC
    machine = {
        "__unix": "0",
        "__linux": "5.15",
        "__glibc": glibc,
        "__cuda": cuda,
        "__archspec": "1",
    }
    virtual = [
        GenericVirtualPackage(
            PackageName(name),
            Version(version),
            BuildString(platform.machine() if name == "__archspec" else "0"),
        )
        for name, version in machine.items()
        if version
    ]

    async def solved() -> list["RepoDataRecord"]:
        files = {locations.file_name(pin.url) for pin in preferred}
        known = await source.records([pin.name for pin in preferred]) if files else []
        return await solve(
            [*map(source.address, source.given)],
            [*(_spec(source, text) for text in specs)],
            source.gateway(),
            [SUBDIR, "noarch"],  # type: ignore[list-item]
            locked_packages=[
                *{r.name.normalized: r for r in known if r.file_name in files}.values()
            ],
            pinned_packages=[*map(source.record, held)],
            virtual_packages=virtual,
            channel_priority=ChannelPriority.Flexible,
            add_pip_as_python_dependency=True,
        )

    records = calls.wait("A conda channel failed", solved)
    return sorted((source.package(record).pin for record in records), key=lambda pin: pin.name)


def _spec(source: Channels, text: str) -> "MatchSpec":
    from rattler import MatchSpec

    if text.startswith("conda-forge::"):
        return MatchSpec(source.address(FORGE) + text.removeprefix("conda-forge"))
    return MatchSpec(text)
