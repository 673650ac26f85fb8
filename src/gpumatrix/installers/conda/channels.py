"""A stack's channels: where they are reached, and what they list."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpumatrix.installers.conda import calls
from gpumatrix.model import locations
from gpumatrix.model.conda import FORGE, SUBDIR, build_of, channel_of, pin_at
from gpumatrix.model.lock import Pin
from gpumatrix.model.stack import Stack
from gpumatrix.util import storage
from gpumatrix.util.errors import NotInSource, Unavailable

if TYPE_CHECKING:
    from rattler import Gateway, RepoDataRecord

_FORGES = (FORGE, "https://prefix.dev/conda-forge", "https://repo.prefix.dev/conda-forge")


@dataclass(frozen=True)
class Package:
    pin: Pin
    needs: tuple[str, ...]  # The names of its dependencies.


@dataclass(frozen=True)
class Channels:
    given: tuple[str, ...] = field(repr=False)  # In their order, with any login.
    folder: Path  # What a local channel's path is relative to.

    def address(self, channel: str) -> str:
        mirror = os.environ.get("GPUMATRIX_CONDA_FORGE", "").rstrip("/")
        if mirror and channel in _FORGES:
            return mirror
        return locations.absolute(locations.with_login(channel, self.given), self.folder)

    def url(self, pin: Pin) -> str:
        channel = channel_of(pin.url)
        return self.address(channel) + pin.url.removeprefix(channel)

    def package(self, record: "RepoDataRecord") -> Package:
        """Under its channel's own address, so that a lock names no mirror and no login."""
        channel = channel_of(record.url)
        shown = {locations.public(self.address(c)): locations.public(c) for c in self.given}
        home = shown.get(locations.public(channel), locations.portable(channel, self.folder))
        pin = pin_at(
            home + record.url.removeprefix(channel), (record.sha256 or record.md5 or b"").hex()
        )
        if not pin.hashes:
            raise Unavailable(f"The channel {home} lists no hash for {pin.name}.")
        return Package(pin, tuple(re.split(r"[ \[<>=]", line)[0] for line in record.depends))

    def record(self, pin: Pin) -> "RepoDataRecord":
        from rattler import PackageRecord, RepoDataRecord
        from rattler.package import BuildString

        kind, _, digest = pin.hashes[0].partition(":")
        hashes: dict[str, Any] = {kind: bytes.fromhex(digest)}
        subdir, url, build = pin.url.split("/")[-2], self.url(pin), BuildString(build_of(pin))
        record = PackageRecord(pin.name, pin.version, build, 0, subdir, **hashes)
        return RepoDataRecord(record, locations.file_name(url), url, channel_of(url))

    def gateway(self) -> "Gateway":
        from rattler import Gateway

        return Gateway(cache_dir=storage.cache("conda-indexes"), client=calls.client())

    async def records(self, specs: Sequence[str]) -> list["RepoDataRecord"]:
        sources = map(self.address, self.given)
        found = await self.gateway().query(sources, [SUBDIR, "noarch"], specs, recursive=False)  # type: ignore[list-item]
        return sorted((record for each in found for record in each), key=lambda r: r.version)

    def matching(self, *specs: str) -> list[Package]:
        """Whatever they depend on, the oldest first."""
        found = calls.wait("A conda channel failed", lambda: self.records(specs))
        return [*map(self.package, found)]

    def hashed(self, pin: Pin) -> Pin:
        """A list of addresses may have no hashes, which the channel then supplies."""
        found = [] if pin.hashes else self.matching(f"{pin.name} =={pin.version} {build_of(pin)}")
        if not (same := next((p.pin for p in found if p.pin.url == pin.url), pin)).hashes:
            raise NotInSource(f"The conda channels lack {locations.file_name(pin.url)}.")
        return same


def of(stack: Stack) -> Channels:
    given = stack.conda_pins.channels or (FORGE,)
    return Channels(tuple(filter(None, [stack.index.rstrip("/"), *given])), stack.folder)
