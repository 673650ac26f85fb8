"""All calls into py-rattler. It is large, so each function imports what it needs of it."""

import asyncio
import json
import os
import platform
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from packaging.utils import canonicalize_name

from gpumatrix.model import locations
from gpumatrix.model.conda import FORGE, SUBDIR, build_of, channel_of, pin_at
from gpumatrix.model.lock import Pin
from gpumatrix.model.stack import Stack
from gpumatrix.util import processes, storage, usage
from gpumatrix.util.errors import Conflict, NotInSource, Unavailable
from gpumatrix.util.logs import clean
from gpumatrix.util.privacy import without_credentials

if TYPE_CHECKING:
    from rattler import Gateway, MatchSpec, RepoDataRecord
    from rattler.networking import Client

T = TypeVar("T")
_FORGES = (FORGE, "https://prefix.dev/conda-forge", "https://repo.prefix.dev/conda-forge")
_GLIBC = "2.35"  # Ubuntu 22.04's, and older than the default base image's.
_METADATA = re.compile(r"site-packages/([^/]+-\d[^/]*)\.(?:dist|egg)-info(?:/|$)")
ANY_CUDA = "99"
_AT_ONCE = 16
_PATIENCE = 3600


@dataclass(frozen=True)
class Package:
    pin: Pin
    needs: tuple[str, ...]  # The names of its dependencies.


def _wait(what: str, work: Callable[[], Awaitable[T]]) -> T:
    """Raises Unavailable for whatever py-rattler raises, since it is the source that failed."""

    async def interruptible() -> T:
        task = asyncio.ensure_future(work())
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            processes.check_interrupt()
        return task.result()

    try:
        return asyncio.run(interruptible())
    except Exception as error:
        if not type(error).__module__.startswith("rattler") and not isinstance(error, RuntimeError):
            raise
        said = clean(without_credentials(" ".join(re.sub("[├└│─]", " ", str(error)).split())))
        if type(error).__name__ == "SolverError":
            raise Conflict(said.removeprefix("Cannot solve the request because of: ")) from None
        raise Unavailable(f"{what}: {said}") from None


def _client() -> "Client":
    from rattler.networking import Client

    return Client.default_client(max_retries=2, timeout=_PATIENCE)


@dataclass(frozen=True)
class Channels:
    given: tuple[str, ...] = field(repr=False)  # In their order, with any login.
    folder: Path  # What a local channel's path is relative to.

    def _address(self, channel: str) -> str:
        mirror = os.environ.get("GPUMATRIX_CONDA_FORGE", "").rstrip("/")
        if mirror and channel in _FORGES:
            return mirror
        return locations.absolute(locations.with_login(channel, self.given), self.folder)

    def _url(self, pin: Pin) -> str:
        channel = channel_of(pin.url)
        return self._address(channel) + pin.url.removeprefix(channel)

    def _package(self, record: "RepoDataRecord") -> Package:
        """Under its channel's own address, so that a lock names no mirror and no login."""
        channel = channel_of(record.url)
        shown = {locations.public(self._address(c)): locations.public(c) for c in self.given}
        home = shown.get(locations.public(channel), locations.portable(channel, self.folder))
        pin = pin_at(
            home + record.url.removeprefix(channel), (record.sha256 or record.md5 or b"").hex()
        )
        if not pin.hashes:
            raise Unavailable(f"The channel {home} lists no hash for {pin.name}.")
        return Package(pin, tuple(re.split(r"[ \[<>=]", line)[0] for line in record.depends))

    def _record(self, pin: Pin) -> "RepoDataRecord":
        from rattler import PackageRecord, RepoDataRecord
        from rattler.package import BuildString

        kind, _, digest = pin.hashes[0].partition(":")
        hashes: dict[str, Any] = {kind: bytes.fromhex(digest)}
        subdir, url, build = pin.url.split("/")[-2], self._url(pin), BuildString(build_of(pin))
        record = PackageRecord(pin.name, pin.version, build, 0, subdir, **hashes)
        return RepoDataRecord(record, locations.file_name(url), url, channel_of(url))

    def _gateway(self) -> "Gateway":
        from rattler import Gateway

        return Gateway(cache_dir=storage.cache("conda-indexes"), client=_client())

    async def _matching(self, specs: Sequence[str]) -> list["RepoDataRecord"]:
        sources = map(self._address, self.given)
        found = await self._gateway().query(sources, [SUBDIR, "noarch"], specs, recursive=False)  # type: ignore[list-item]
        return sorted((record for each in found for record in each), key=lambda r: r.version)

    def matching(self, *specs: str) -> list[Package]:
        """Whatever they depend on, the oldest first."""
        found = _wait("A conda channel failed", lambda: self._matching(specs))
        return [*map(self._package, found)]

    def solve(
        self,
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
            return self._solve(specs, cuda, preferred, held)
        except Conflict as conflict:
            blamed = re.findall(
                r"([\w.-]+) [^:]*?cannot be installed|found for ([\w.-]+)", str(conflict)
            )
            for spec in (s for s in specs if self._spec(s).name.normalized in sum(blamed, ())):
                try:
                    self._solve([spec], ANY_CUDA, (), ())
                except Conflict as alone:
                    raise NotInSource(f"The conda channels lack a package: {alone}") from None
            raise

    def _solve(
        self, specs: Sequence[str], cuda: str, preferred: Sequence[Pin], held: Sequence[Pin]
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
            known = await self._matching([pin.name for pin in preferred]) if files else []
            return await solve(
                [*map(self._address, self.given)],
                [*map(self._spec, specs)],
                self._gateway(),
                [SUBDIR, "noarch"],  # type: ignore[list-item]
                locked_packages=[
                    *{r.name.normalized: r for r in known if r.file_name in files}.values()
                ],
                pinned_packages=[*map(self._record, held)],
                virtual_packages=virtual,
                channel_priority=ChannelPriority.Flexible,
                add_pip_as_python_dependency=True,
            )

        records = _wait("A conda channel failed", solved)
        return sorted((self._package(record).pin for record in records), key=lambda pin: pin.name)

    def _spec(self, text: str) -> "MatchSpec":
        from rattler import MatchSpec

        if text.startswith("conda-forge::"):
            return MatchSpec(self._address(FORGE) + text.removeprefix("conda-forge"))
        return MatchSpec(text)

    def hashed(self, pin: Pin) -> Pin:
        """A list of addresses may have no hashes, which the channel then supplies."""
        found = [] if pin.hashes else self.matching(f"{pin.name} =={pin.version} {build_of(pin)}")
        if not (same := next((p.pin for p in found if p.pin.url == pin.url), pin)).hashes:
            raise NotInSource(f"The conda channels lack {locations.file_name(pin.url)}.")
        return same

    def distributions(self, pins: Iterable[Pin]) -> dict[str, str]:
        """The Python packages in them, whose names need not be conda's: pytorch holds torch."""
        from rattler.package_streaming import PackageArchive

        slots, client = asyncio.Semaphore(_AT_ONCE), _client()

        async def listed(pin: Pin) -> list[str]:
            kept = storage.cache("conda-contents") / pin.hashes[0].partition(":")[2]
            with suppress(OSError, ValueError):
                return list(json.loads(kept.read_bytes()))
            async with slots:
                if (url := self._url(pin)).startswith("file:"):
                    archive = await PackageArchive.from_path(locations.path_of(url, self.folder))
                else:  # Only its table of contents is fetched.
                    archive = await PackageArchive.from_url(client, url)
                paths = (str(entry.relative_path) for entry in (await archive.paths_json()).paths)
            stems = sorted({found[1] for path in paths if (found := _METADATA.search(path))})
            storage.write_atomically(kept, json.dumps(stems), durable=False)
            return stems

        async def all_listed() -> list[list[str]]:
            return await asyncio.gather(*map(listed, pins))

        stems = (stem for each in _wait("Cannot read a conda package", all_listed) for stem in each)
        return {canonicalize_name(s.split("-")[0]): s.split("-")[1] for s in stems}

    def install(self, pins: Sequence[Pin], folder: Path, prefix: str) -> None:
        """Into `folder`, for use at `prefix`. No script of a package is run."""
        from rattler import install
        from rattler.package_cache import PackageCache, ValidationMode

        downloads = storage.cache("wheels") / "conda"
        usage.hold(downloads)
        downloads.mkdir(exist_ok=True)
        # Environments are hard links into the cache, so damage to one of them reaches it.
        cache = PackageCache.new_layered([downloads], validation_mode=ValidationMode.full())
        _wait(
            "Cannot fetch the locked conda packages",
            lambda: install(
                [*map(self._record, pins)],
                folder,
                package_cache=cache,
                alternative_target_prefix=prefix,
                execute_link_scripts=False,
                show_progress=False,
                client=_client(),
            ),
        )


def of(stack: Stack) -> Channels:
    given = stack.conda_pins.channels or (FORGE,)
    return Channels(tuple(filter(None, [stack.index.rstrip("/"), *given])), stack.folder)
