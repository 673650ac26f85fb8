"""Hashes that say when a reference or a result is still good."""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path

from gpumatrix import probes, storage
from gpumatrix.outcomes import Tier
from gpumatrix.probes import suite
from gpumatrix.probes.model import Probe

_SUITE = Path(probes.__file__).parent
WORKER = _SUITE / "worker"


@cache
def _reference_code() -> str:
    return storage.digest_files([*(_SUITE / "references").glob("*.py"), _SUITE / "precision.py"])


@cache
def _code(function: Callable[..., object] | None) -> str:
    if function is None:
        return ""
    if function.__module__.startswith(f"{probes.__name__}.references"):
        return f"{function.__qualname__} {_reference_code()}"
    return inspect.getsource(function)


@cache
def arrays_key(probe: Probe) -> str:
    """Covers the inputs and the reference. The tables of cases are no part of it."""
    inputs = {
        name: [spec.shape, _code(spec.fill), dict(spec.options), spec.dtype]
        for name, spec in probe.inputs.items()
    }
    definition = [probe.dtype, probe.result_dtype, dict(probe.params), probe.gradients, inputs]
    return storage.digest(probe.id, _code(probe.reference), definition, length=16)


@cache
def adapter_key(framework: str) -> str:
    """Covers all code between a probe's definition and its status."""
    adapters = WORKER / "adapters"
    files = [*WORKER.glob("*.py"), *adapters.glob("*.py"), *(adapters / framework).glob("*.py")]
    return storage.digest_files([*files, _SUITE / "gaps.py", Path(__file__).with_name("judge.py")])


@cache
def result_key(framework: str, probe: Probe) -> str:
    how = [probe.operation, dict(probe.mode), asdict(probe.needs), probe.tier]
    judged = [probe.tolerance, _code(probe.view)]
    return storage.digest(arrays_key(probe), how, judged, adapter_key(framework), length=8)


@cache
def result_keys(framework: str) -> dict[Tier, dict[str, str]]:
    probes = suite.all_probes()
    return {t: {p.id: result_key(framework, p) for p in probes if p.tier == t} for t in Tier}
