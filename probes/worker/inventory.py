"""The GPU libraries that are mapped into this process: paths, versions and who installed them."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

LIBRARY_FILE = re.compile(
    r"lib(cuda|cudart|cublas(?:Lt)?|cudnn(?:_\w+)?|cufft|cupti|curand|cusolver|cusparse|nccl"
    r"|nvJitLink|nvrtc(?:-builtins)?)(?:-[0-9a-f]{8})?\.so((?:\.\d+)*)"
)


def _name_and_version(dist_info: Path) -> tuple[str, str]:
    name, _, version = dist_info.stem.partition("-")
    return re.sub(r"[_.]+", "-", name).lower(), version


def _wheel_owner(path: Path) -> tuple[str, str] | None:
    """Wheels for two CUDA majors overwrite each other's files, so the size must fit too."""
    site = next((p for p in path.parents if p.name in ("site-packages", "dist-packages")), None)
    if not site:
        return None
    inside = path.relative_to(site).as_posix()
    pattern = re.compile(rf"^{re.escape(inside)},[^,]*,({path.stat().st_size})?$", re.M)
    # A wheel's name mostly starts as its folder does, which saves reading every RECORD.
    likely = inside[:4].lower()
    for folder in sorted(site.glob("*.dist-info"), key=lambda f: not f.name.startswith(likely)):
        record = folder / "RECORD"
        if record.exists() and pattern.search(record.read_text("utf-8", "replace")):
            return _name_and_version(folder)
    return None


def _conda_owner(path: Path) -> tuple[str, str] | None:
    prefix = next((p for p in path.parents if (p / "conda-meta").is_dir()), None)
    if not prefix:
        return None
    inside = json.dumps(path.relative_to(prefix).as_posix())
    for file in sorted((prefix / "conda-meta").glob("*.json")):
        if inside in file.read_text("utf-8", "replace"):
            name, version, _ = file.stem.rsplit("-", 2)
            return name, version
    return None


def describe_file(file: str) -> dict[str, str]:
    """What can be told of a library without loading it."""
    path = Path(file)
    match = LIBRARY_FILE.fullmatch(path.name)
    assert match
    facts = {"name": match[1], "path": file, "version": match[2][1:]}
    try:
        wheel = _wheel_owner(path)
        owner = wheel or _conda_owner(path)
    except OSError:
        owner = None
    if owner:
        facts.update(package=owner[0], installer="pip" if wheel else "conda")
        # A wheel's file name holds only the major. One that torch bundles has torch's version.
        if owner[0].startswith("nvidia-") and facts["version"].count(".") < 2:
            facts["version"] = owner[1]
    return facts


def cudnn_version(library: ctypes.CDLL) -> tuple[int, int, int]:
    library.cudnnGetVersion.restype = ctypes.c_size_t
    code = library.cudnnGetVersion()
    major, rest = divmod(code, 10000 if code >= 90000 else 1000)
    return major, rest // 100, rest % 100


def _own_version(name: str, file: str) -> str:
    """Ask a library that is loaded already, where asking loads nothing more."""
    library = ctypes.CDLL(file, mode=os.RTLD_NOLOAD | os.RTLD_LAZY)
    # libcudnn.so.9 only forwards, and would answer with the version of libcudnn_graph.
    if name == "cudnn_graph" or (name == "cudnn" and ".so.9" not in file):
        return ".".join(map(str, cudnn_version(library)))
    if name == "nvrtc":
        major, minor = ctypes.c_int(), ctypes.c_int()
        library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        return f"{major.value}.{minor.value}"
    return ""


@functools.lru_cache(maxsize=None)
def _describe_loaded(file: str) -> dict[str, str]:
    facts = describe_file(file)
    try:
        own = _own_version(facts["name"], file)
    except (OSError, AttributeError):
        own = ""
    if own and not f"{facts['version']}.".startswith(f"{own}."):
        facts["version"] = own
    return facts


def memory_map(process: str = "self") -> str:
    return Path("/proc", process, "maps").read_text(errors="replace")


def libraries_in(maps: str) -> list[str]:
    paths = {line[line.index("/") :] for line in maps.splitlines() if ".so" in line and "/" in line}
    files = {path.replace(" (deleted)", "") for path in paths}
    return sorted(file for file in files if LIBRARY_FILE.fullmatch(os.path.basename(file)))


def loaded() -> list[dict[str, Any]]:
    return [_describe_loaded(file) for file in libraries_in(memory_map())]


def packages() -> dict[str, str]:
    """The first of each name on the path, as an import would take it."""
    folders = (folder for entry in sys.path[::-1] for folder in Path(entry).glob("*.dist-info"))
    return dict(sorted(dict(map(_name_and_version, folders)).items()))
