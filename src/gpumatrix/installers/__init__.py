"""The table of installers. Each locks a stack, and installs it into an image or a venv."""

from gpumatrix.installers.base import Installer
from gpumatrix.installers.conda import Conda
from gpumatrix.installers.julia_pkg import JuliaPkg
from gpumatrix.installers.uv import Uv
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.stack import Stack

INSTALLERS: dict[str, Installer] = {"uv": Uv(), "conda": Conda(), "pkg": JuliaPkg()}


def of(stack: Stack) -> Installer:
    return INSTALLERS[stack.installer or FRAMEWORKS[stack.framework].installer]
