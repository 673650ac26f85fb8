"""Loads the user's own probe files, and finds their faults before any cell is built."""

import builtins
import dis
import inspect
import re
import runpy
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import CodeType

from gpumatrix import storage
from gpumatrix.errors import BadInput, suggest
from gpumatrix.outcomes import COMMAND_FAMILY
from gpumatrix.probes import precision, suite
from gpumatrix.probes.model import Probe
from gpumatrix.probing import arrays

_ID = re.compile(r"[a-z0-9][\w.-]*/[\w.-]+", re.ASCII)
_DTYPES = (*(name for name in precision.UNIT_ROUNDOFF if name != "tf32"), "int32", "int64")


def _blame(path: Path, error: BaseException, what: str = "") -> BadInput:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    where = f"{path}:{lines[-1]}" if lines else path
    return BadInput(f"{where}: {what}{type(error).__name__}: {error}")


def _globals_of(code: CodeType) -> Iterator[str]:
    yield from (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner)


def _faults(probe: Probe) -> Iterator[str]:
    if not _ID.fullmatch(probe.id):
        yield "an id is family/case, in letters, digits, dots and dashes"
    if probe.family in {COMMAND_FAMILY, *(ours.family for ours in suite.all_probes())}:
        yield f"{probe.family} is one of gpumatrix's families; name one of your own"
    if probe.dtype not in _DTYPES:
        yield f"unknown dtype {probe.dtype!r}; {suggest(probe.dtype, _DTYPES)}"
    if unknown := set(probe.gradients) - probe.inputs.keys():
        yield f"the gradient of {min(unknown)} is asked for, and no input has that name"
    operation = probe.operation
    if isinstance(operation, str):
        known = sorted({ours.operation_name for ours in suite.all_probes()})
        if operation not in known:
            yield f"unknown operation {operation!r}; {suggest(operation, known)}"
    elif not inspect.isfunction(operation) or not operation.__name__.isidentifier():
        yield "its operation must be a name, or a function made with def"
    elif outside := {*_globals_of(operation.__code__), *operation.__code__.co_freevars} - {
        *vars(builtins)
    }:
        name = operation.__name__
        yield f"{name} is sent to the cell alone, so it must import or define {min(outside)} itself"


def load(path: Path) -> list[Probe]:
    try:
        listed = runpy.run_path(str(path)).get("PROBES")
    except (Exception, SystemExit) as error:
        raise _blame(path, error) from None
    if not isinstance(listed, list | tuple) or not all(isinstance(p, Probe) for p in listed):
        raise BadInput(f"{path}: it must define PROBES, a list of gpumatrix.probes.api.Probe")
    if faults := [f"{path}: {probe.id}: {fault}" for probe in listed for fault in _faults(probe)]:
        raise BadInput(*faults)
    origin = storage.digest(path.read_bytes())
    probes = [replace(probe, origin=origin) for probe in listed]
    for probe in probes:
        try:
            arrays.folder_of(probe)
        except Exception as error:
            what = f"the reference of {probe.id} must return a result and a pullback, and gave "
            raise _blame(path, error, what) from None
    return probes
