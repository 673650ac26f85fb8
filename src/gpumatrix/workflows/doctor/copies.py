"""Every copy of each GPU library within an environment's reach, and who installed it."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from gpumatrix import knowledge
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.installation import Installation
from gpumatrix.model.record import LoadedLibrary
from gpumatrix.probes.worker import inventory
from gpumatrix.runtimes.driver_files import loader_cache
from gpumatrix.util import processes

_SYSTEM_FOLDERS = ("usr/local/cuda*/lib64", "usr/local/cuda*/compat", "usr/local/nvidia/lib64")
_REMOVAL = {
    "pip": "pip uninstall",
    "uv": "uv pip uninstall",
    "conda": "conda remove",
    "apt": "apt remove",
    "dnf": "dnf remove",
}


class Copy(LoadedLibrary):
    loaded: bool = False

    @property
    def library(self) -> str:
        known = knowledge.library_of_file(self.name)
        return known.name if known else self.name

    @property
    def removal(self) -> str:
        """How to be rid of it, in its installer's terms."""
        folder = os.path.dirname(self.path)
        on_path = map(os.path.realpath, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
        ways = [f"take {folder} off LD_LIBRARY_PATH"] if folder in on_path else []
        if self.installer in _REMOVAL:
            ways.append(f"run `{_REMOVAL[self.installer]} {self.package}`")
        return ", or ".join(ways) or f"remove {self.path}"


def installer_of(python: Installation, package: str) -> str:
    """pip, uv or conda, as the package's own metadata says."""
    pattern = f"{package.replace('-', '_')}*.dist-info/INSTALLER"
    for file in Path(python.site_packages).glob(pattern):
        return file.read_text().strip()
    return "conda" if Path(python.prefix, "conda-meta").is_dir() else "pip"


def _system_owner(file: str) -> dict[str, str]:
    for installer, command in [("apt", ["dpkg", "-S"]), ("dnf", ["rpm", "--qf=%{NAME}", "-qf"])]:
        done = processes.run([*command, file], 30) if shutil.which(command[0]) else None
        if done and not done.returncode:
            return {"package": done.stdout.partition(":")[0].strip(), "installer": installer}
    return {}


def _reachable(python: Installation) -> set[str]:
    site, root = Path(python.site_packages), Path("/")
    bundled = [site / f.bundled_libraries for f in FRAMEWORKS.values() if f.bundled_libraries]
    folders = [*site.glob("nvidia/*/lib"), *bundled, Path(python.prefix, "lib")]
    folders += map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    folders += [folder for pattern in _SYSTEM_FOLDERS for folder in root.glob(pattern)]
    files = [str(file) for folder in folders for file in folder.glob("lib*.so*")]
    files += re.findall(r"=> (/.*)", loader_cache())
    return gpu_libraries(files)


def gpu_libraries(files: Iterable[str]) -> set[str]:
    def fits(file: str) -> bool:
        return bool(inventory.LIBRARY_FILE.fullmatch(os.path.basename(file)))

    real = (os.path.realpath(file) for file in filter(fits, files))
    return {file for file in real if fits(file) and os.path.exists(file)}


def survey(python: Installation, loaded: Iterable[str]) -> list[Copy]:
    """Each file that loaded, and each other copy of one."""
    used = {file: inventory.describe_file(file) for file in gpu_libraries(loaded)}
    names = {facts["name"] for facts in used.values()}
    copies = []
    for file in sorted(_reachable(python) | set(used)):
        match = inventory.LIBRARY_FILE.fullmatch(os.path.basename(file))
        if match and match[1] in names:
            facts = used.get(file) or inventory.describe_file(file)
            if facts.get("installer") == "pip":
                facts["installer"] = installer_of(python, facts["package"])
            owner = {} if "installer" in facts else _system_owner(file)
            copies.append(Copy(**facts, **owner, loaded=file in used))
    return sorted(copies, key=lambda copy: (copy.library, not copy.loaded, copy.path))
