"""Reads a failed build's log: was it the project in this stack, or the machine that built it?"""

import re

from gpumatrix.model.terms import Cause, Finding
from gpumatrix.util import logs

_WHERE_FROM = "Name a `build_base` that has it, or in a venv install it on this machine."
_NOT_ITS_FAULT = {
    r"CUDA_HOME environment variable is not set|Failed to find nvcc|No CMAKE_CUDA_COMPILER"
    r"|No such file or directory: '\S*nvcc'|nvcc: (No such file|not found)": (
        f"The build found no nvcc. {_WHERE_FROM}"
    ),
    r"(command|No such file or directory:) '\S*(cc|\+\+|clang)'( failed: No such file|$)"
    r"|\['which', '\S+'\]' returned non-zero|\+\+: not found|No CMAKE_C(XX)?_COMPILER"
    r"|cannot execute .cc1plus": f"The build found no C++ compiler. {_WHERE_FROM}",
    r"Python\.h: No such file": f"The build found no Python headers. {_WHERE_FROM}",
    r"The detected CUDA version .* mismatches": (
        "The build's nvcc is of another CUDA major than the stack; put {cuda} in `build_base`."
    ),
    r"unsupported GNU version|greater than the maximum required version by CUDA": (
        "The build's C++ compiler is too new for its nvcc."
    ),
    r"Killed signal terminated program|cc1plus: out of memory|^Killed$": (
        "The compiler ran out of memory; set MAX_JOBS in `build_env`."
    ),
    r"Temporary failure in name resolution|Could not resolve host|Network is unreachable": (
        "The build tried to reach the network, which a cell does not have."
    ),
}
_COMPILER_ERROR = re.compile(
    r"^\S.*?(:\d+|\(\d+\)): (fatal |catastrophic )?error\b.*"  # gcc, clang and nvcc
    r"|^.*undefined reference to .*|^(nvcc|ptxas) .*(fatal|error) +:.*"
    r"|^error\[E\d+\].*|^CMake Error.*(\n +\S.*)?|^\S+\.pyx:\d+:\d+: .*",
    re.M,
)


class BuildFailed(Exception):
    """The project, or another package that comes as source, does not compile in this stack."""

    def __init__(self, finding: Finding, log: str, key: str, runtime: str) -> None:
        super().__init__(finding.reason)
        self.finding, self.log, self.key, self.runtime = finding, log, key, runtime


def not_its_fault(title: str) -> dict[str, str]:
    return {
        sign: f"The {title} cannot be built here. {why}" for sign, why in _NOT_ITS_FAULT.items()
    }


def first_error(log: str, title: str) -> Finding:
    found = _COMPILER_ERROR.search(log)
    error = logs.one_line(found[0]) if found else logs.exception_line(log)
    return Finding(Cause.BUILD_FAILED, f"The {title} does not build: {error}")
