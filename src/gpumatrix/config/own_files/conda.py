"""Reads conda's files: environment.yml, pixi.lock, conda-lock.yml and an explicit list."""

import re
from collections.abc import Iterable
from dataclasses import replace
from os.path import expandvars
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from gpumatrix.config.own_files import requirements, survey
from gpumatrix.config.own_files.entries import PYTHONS, Paths, is_pypi, locked, require_known
from gpumatrix.model import locations, spelling
from gpumatrix.model.conda import FORGE, SUBDIR, channel_of, pin_at
from gpumatrix.model.dependencies import CondaPins, CondaSpec, Dependency, Pins
from gpumatrix.model.lock import Pin
from gpumatrix.model.stack import Pinned
from gpumatrix.util import storage, versions
from gpumatrix.util.errors import suggest

if TYPE_CHECKING:  # Importing it takes longer than most commands do.
    from rattler import LockedPackage

_DEFAULTS = ("https://repo.anaconda.com/pkgs/main", "https://repo.anaconda.com/pkgs/r")
_OUR_SELECTORS = ("sel(linux)", "sel(unix)")  # micromamba's and conda-lock's.


def _data(text: str) -> Any:
    try:  # Every value stays text, so that 3.10 keeps its zero.
        return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _channels(names: Iterable[str], paths: Paths) -> tuple[str, ...]:
    found: list[str] = []
    for name in (expandvars(name).rstrip("/") for name in names if name != "nodefaults"):
        if name == "defaults":
            found += _DEFAULTS
        elif name.startswith(("file:", ".", "/", "~")):
            found.append(paths.url(str(Path(name.removeprefix("file://")).expanduser())))
        else:
            found.append(name if "://" in name else FORGE.replace("conda-forge", name))
    return tuple(dict.fromkeys(found))


def of_environment(text: str, path: Path, paths: Paths) -> Pins:
    from rattler import MatchSpec, Version, VersionSpec
    from rattler.exceptions import InvalidMatchSpecError

    data = _data(text)
    lines: list[str] = []
    for_pip: list[str] = []
    for item in data["dependencies"]:
        if isinstance(item, str):
            lines.append(item)
        else:
            for_pip += item.get("pip") or []
            lines += [item[key] for key in _OUR_SELECTORS if key in item]
    specs, channels, pythons = [], data.get("channels") or [FORGE], survey.pythons_for(paths.home)
    for line in lines:
        try:
            spec = MatchSpec(line)
        except InvalidMatchSpecError as error:
            raise ValueError(f"{line!r} is not a conda package ({error})") from None
        single = re.fullmatch(r"(?:==)?(\d[\d.]*?)(\.\*)?", spec.version or "")
        specs.append(CondaSpec(spec.name.normalized, line, single[1] if single else ""))
        channels += [spec.channel.base_url] if spec.channel else []
        if specs[-1].name == "python" and single and "." in single[1]:
            pythons = [versions.shorten(single[1], 2)]
        elif specs[-1].name == "python" and spec.version:
            allowed = VersionSpec(spec.version)
            pythons = [p for p in pythons if allowed.matches(Version(f"{p}.99"))] or pythons
    given = (data.get("variables") or {}).items()
    variables = tuple(sorted((spelling.variable_name(name), str(value)) for name, value in given))
    conda = CondaPins(_channels(channels, paths), tuple(specs), variables=variables)
    of_pip = requirements.of_text("\n".join(for_pip), path, paths)
    return replace(of_pip, conda=conda, python=_usable(pythons[0]))


def _usable(python: str) -> str:
    if python not in PYTHONS:
        raise ValueError(f"it has Python {python}, and the probes need {PYTHONS[0]} or later")
    return python


def _of_lock(
    packages: list[Pin], entries: Iterable[Dependency], channels: Iterable[str], paths: Paths
) -> Pins:
    if not packages:
        raise ValueError(f"it locks nothing for {SUBDIR}, which this machine is")
    packages = [replace(pin, url=_located(pin.url, paths)) for pin in packages]
    python = next((pin.version for pin in packages if pin.name == "python"), "")
    used = (channel_of(pin.url) for pin in packages)
    conda = CondaPins(
        tuple(dict.fromkeys([*_channels(channels, paths), *used])),
        locked=tuple(sorted(packages, key=lambda pin: pin.name)),
    )
    python = python and _usable(versions.shorten(python, 2))
    return Pins(tuple(map(paths.placed, entries)), complete=True, python=python, conda=conda)


def _located(url: str, paths: Paths) -> str:
    is_remote = "://" in url and not url.startswith("file:")
    return expandvars(url) if is_remote else paths.url(url.removeprefix("file://"))


def _of_pip(name: str, version: str, url: str, sha256: str) -> Dependency:
    hashes = (f"sha256:{sha256}",) if sha256 and not url.startswith("git+") else ()
    if is_pypi(url):
        return locked(name, version, hashes=hashes, files=(locations.file_name(url),))
    return locked(name, version, hashes=hashes, url=url)


def of_explicit_list(text: str, paths: Paths) -> Pins:
    """What `conda list --explicit` prints. conda-lock adds pip's packages as comments."""
    urls = re.findall(r"^([^#@\s]\S*?)(?:#(?:sha256:)?(\w+))?\s*$", text, re.M)
    packages = [pin_at(url, digest) for url, digest in urls]
    if other := next((p for p in packages if p.url.split("/")[-2] not in (SUBDIR, "noarch")), None):
        raise ValueError(f"it is for {other.url.split('/')[-2]}, and this machine is {SUBDIR}")
    of_pip = re.findall(r"^# pip (\S+) @ (\S+?)(?:#sha256=(\w+))?\s*$", text, re.M)
    entries = (
        Dependency(name, url=url, hashes=(f"sha256:{h}",) if h else ()) for name, url, h in of_pip
    )
    return _of_lock(packages, entries, [], paths)


def of_conda_lock(text: str, asked: Pinned, paths: Paths) -> Pins:
    """conda-lock puts extras and the dev group alike into categories."""
    data = _data(text)
    here = [package for package in data["package"] if package["platform"] == SUBDIR]
    chosen = (*asked.extras, *asked.groups)
    require_known("category", chosen, (package.get("category", "main") for package in here))
    wanted = {
        (package["manager"], package["name"]): package
        for package in here
        if package.get("category", "main") in ("main", *chosen)
    }
    packages, entries = [], []
    for (manager, name), package in wanted.items():
        url, sha256 = package["url"], package["hash"].get("sha256", "")
        if manager == "conda":
            packages.append(pin_at(url, sha256 or package["hash"]["md5"]))
        else:
            entries.append(_of_pip(name, package["version"], url, sha256))
    return _of_lock(packages, entries, (c["url"] for c in data["metadata"]["channels"]), paths)


def pixi_environments(text: str) -> list[str]:
    return list(_data(text.partition("\npackages:")[0])["environments"])


def of_pixi_lock(text: str, asked: Pinned, paths: Paths) -> Pins:
    from rattler import CondaLockedBinaryPackage, LockFile
    from rattler.exceptions import ParseCondaLockError

    with storage.scratch_folder() as folder:
        (folder / "pixi.lock").write_text(text, "utf-8")
        try:
            lock = LockFile.from_path(folder / "pixi.lock")
        except ParseCondaLockError as error:
            raise ValueError(str(error)) from None
    name = asked.environment or "default"
    if not (environment := lock.environment(name)):
        known = sorted(name for name, _ in lock.environments())
        raise ValueError(f"no environment is named {name!r}; {suggest(name, known)}")
    # One environment may be locked for this kind of machine both with a GPU and without.
    platforms = [each for each in environment.platforms() if str(each.subdir) == SUBDIR]
    platforms.sort(key=lambda each: ("__cuda" not in str(each.virtual_packages), each.name))
    packages, entries = [], []
    for package in (environment.packages(platforms[0]) or []) if platforms else []:
        if isinstance(package, CondaLockedBinaryPackage):
            record = package.repo_data_record()
            packages.append(pin_at(package.location, (record.sha256 or record.md5 or b"").hex()))
        else:
            entries.append(_of_pixi(package))
    return _of_lock(packages, entries, map(str, environment.channels()), paths)


def _of_pixi(package: "LockedPackage") -> Dependency:
    from rattler import PypiLockedPackage

    if not isinstance(package, PypiLockedPackage):
        url = package.location if locations.is_path(package.location) else ""
        return Dependency(package.name, url=url, obstacle="is a conda package that pixi builds")
    url, version = (
        package.location.removeprefix("direct+"),
        package.version.replace("<dynamic>", ""),
    )
    if url.startswith("git+") and "#" in url:  # As git+URL?rev=main&subdirectory=lib#COMMIT.
        address, _, commit = url.removeprefix("git+").partition("#")
        repository, _, query = address.partition("?")
        url = locations.Git(repository, commit, locations.subdirectory_of(f"#{query}")).url
    try:
        sha256 = package.hashes and package.hashes.sha256
    except AttributeError:  # py-rattler's wrapper does not expect a package with no hash.
        sha256 = None
    return _of_pip(package.name, version, url, sha256.hex() if sha256 else "")
