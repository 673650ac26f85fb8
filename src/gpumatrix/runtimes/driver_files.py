"""The files through which a process reaches the host's driver."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

from gpumatrix import processes
from gpumatrix.errors import Unavailable
from gpumatrix.gpus import Gpu

_USUAL_FOLDERS = ("/usr/local/nvidia/lib64", "/run/opengl-driver/lib", "/usr/lib64")
_COMPUTE_LIBRARY = re.compile(
    r"lib(cuda|cudadebugger|nvidia-(ml|ptxjitcompiler|nvvm\d*|gpucomp|tileiras))\.so[.\d]*"
)


def loader_cache() -> str:
    """What `ldconfig -p` prints. An ordinary user's PATH may lack the program."""
    ldconfig = shutil.which("ldconfig", path=f"{os.environ.get('PATH')}:/sbin:/usr/sbin")
    return processes.run([ldconfig, "-p"], timeout=30).stdout if ldconfig else ""


@cache
def libraries(driver: str) -> dict[str, Path]:
    """The driver's libraries by name. Their folder may hold libc or cuDNN too, so it won't do."""
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *_USUAL_FOLDERS]
    folders[:0] = re.findall(r"libcuda\.so\.1 \(.*64.*\) => (.*)/", loader_cache())
    found = [file for folder in folders if folder for file in Path(folder).glob("libcuda.so.1")]
    # A toolkit's stub and compat copies have that name too, but not the kernel module's version.
    real = [file.resolve() for file in found if file.resolve().name == f"libcuda.so.{driver}"]
    real += [file for file in found if not file.is_symlink() and file.parent.name != "stubs"]
    if not real:
        raise Unavailable(f"Cannot find libcuda.so.1 of driver {driver} on this machine.")
    files = (file for file in real[0].parent.iterdir() if _COMPUTE_LIBRARY.fullmatch(file.name))
    return {file.name: file.resolve() for file in sorted(files) if file.exists()}


def device_nodes(gpus: list[Gpu]) -> list[Path]:
    """The control nodes and these GPUs' own; every GPU's where the driver does not say which."""
    nodes = [node for node in sorted(Path("/dev").glob("nvidia*")) if node.is_char_device()]
    try:
        reports = [
            Path("/proc/driver/nvidia/gpus", gpu.bus[-12:].lower(), "information").read_text()
            for gpu in gpus
        ]
    except OSError:
        return nodes
    ours = {f"nvidia{minor}" for minor in re.findall(r"Device Minor:\s*(\d+)", "".join(reports))}
    return [node for node in nodes if node.name in ours or not (ours and node.name[-1].isdigit())]
