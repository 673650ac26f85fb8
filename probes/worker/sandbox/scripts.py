"""Runs a reproducer in a fresh process, and tells a fault from a refusal."""

from __future__ import annotations

import linecache
import re
import signal
import sys
import traceback
import warnings
from types import CodeType, ModuleType
from typing import NamedTuple

from . import Died, Sandbox, enter

# What no valid call may end in. Any other exception is the framework saying no.
_FAULT = re.compile(
    r"illegal (memory access|address|instruction)|misaligned address|unspecified launch failure"
    r"|CUDA error: invalid (configuration )?argument|invalid configuration argument"
    r"|too many resources requested|launch (failed|timed out)|failed to launch"
    r"|CUDA_ERROR_(ILLEGAL_\w+|MISALIGNED_ADDRESS|LAUNCH_\w+|INVALID_VALUE)"
    r"|cudaError(Illegal\w+|MisalignedAddress|Launch\w+|InvalidConfiguration)"
    r"|Triton Error \[CUDA\]: invalid argument|_STATUS_EXECUTION_FAILED|CUFFT_EXEC_FAILED",
    re.IGNORECASE,
)
_SHORT_OF_MEMORY = re.compile(r"out of memory|OutOfMemory|_ALLOC_FAILED|RESOURCE_EXHAUSTED", re.I)
# From a person or a scheduler, or from the kernel on a machine that is out of memory.
_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT)
_LONGEST_REASON = 300


class Ending(NamedTuple):
    status: str  # pass, wrong, raised, crashed or timeout; or refused, which shows nothing.
    reason: str = ""


def ending_of(error: BaseException) -> Ending:
    text = f"{type(error).__name__}: {error}"
    is_fault = _FAULT.search(text) and not _SHORT_OF_MEMORY.search(text)
    lines = text.strip().splitlines()
    line = next((line for line in lines if is_fault and _FAULT.search(line)), lines[0])
    return Ending("raised" if is_fault else "refused", line.strip()[:_LONGEST_REASON])


def ending_of_death(death: Died) -> Ending:
    if death.code in _FROM_OUTSIDE:
        return Ending("refused", str(death))
    return Ending("timeout" if death.code is None else "crashed", str(death))


def compiled(source: str, name: str) -> CodeType:
    """Compilers such as torch's read a function's source, so it is made known as a file's."""
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    # Under PYTHONOPTIMIZE the assertions would vanish, and every script would pass.
    return compile(source, name, "exec", dont_inherit=True, optimize=0)


def _execute(source: str, names: dict[str, str]) -> Ending:
    warnings.simplefilter("ignore")
    enter("script")
    # Compilers look a function's globals up through its module.
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(names)
    try:
        exec(compiled(source, "<reproducer>"), vars(module))
    except SystemExit as error:
        return ending_of(error) if error.code else Ending("pass")
    except AssertionError as error:
        # A framework may refuse with an assertion too. Only the script's own is a verdict.
        where = traceback.extract_tb(error.__traceback__)[-1].filename
        if where == "<reproducer>" or re.search(r"/(torch|numpy)/testing/", where):
            return Ending("wrong", " ".join(str(error).split())[:_LONGEST_REASON])
        return ending_of(error)
    except Exception as error:
        return ending_of(error)
    return Ending("pass")


def run_in(sandbox: Sandbox, source: str, limit: float, **names: str) -> Ending:
    """In the sandbox's present process. `wrong` is an assertion of the script's that failed."""
    try:
        return sandbox.call(_execute, source, names, limit=limit)
    except Died as death:
        return ending_of_death(death)


def run_script(sandbox: Sandbox, source: str, limit: float) -> Ending:
    """In a fresh process."""
    sandbox.close()
    try:
        return run_in(sandbox, source, limit)
    finally:
        sandbox.close()
