"""Makes each probe's inputs and reference once, and keeps them in the cache."""

import json
import zlib
from pathlib import Path

import numpy as np

from gpumatrix import storage
from gpumatrix.probes import precision
from gpumatrix.probes.model import Probe
from gpumatrix.probes.references import Array
from gpumatrix.probing.keys import arrays_key


def widened(array: Array) -> Array:
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def seed_of(probe: Probe) -> int:
    return zlib.crc32(probe.id.encode())


def compute(probe: Probe) -> tuple[dict[str, Array], dict[str, Array]]:
    """The inputs, rounded to their dtypes, and every output and gradient that they must give."""
    generator = np.random.default_rng(seed_of(probe))
    inputs = {
        name: precision.rounded(
            np.asarray(spec.fill(generator, spec.shape, **spec.options)), spec.dtype or probe.dtype
        )
        for name, spec in probe.inputs.items()
    }
    result, pullback = probe.reference(**{k: widened(v) for k, v in inputs.items()}, **probe.params)
    expected = dict(result) if isinstance(result, dict) else {"y": result}
    if probe.gradients:
        weights = np.asarray(generator.standard_normal(np.shape(expected["y"])))
        inputs["dy"] = precision.rounded(weights, probe.result_dtype)
        gradients = pullback(widened(inputs["dy"]))
        expected |= {f"d{name}": gradients[name] for name in probe.gradients}
    return inputs, expected


def folder_of(probe: Probe) -> Path:
    """inputs.json, inputs/<name> as raw row-major bytes, and expected.npz."""

    def fill(folder: Path) -> None:
        inputs, expected = compute(probe)
        (folder / "inputs").mkdir()
        dtypes = {name: spec.dtype or probe.dtype for name, spec in probe.inputs.items()}
        index = {}
        for name, array in inputs.items():
            (folder / "inputs" / name).write_bytes(array.tobytes())
            index[name] = {
                "dtype": dtypes.get(name, probe.result_dtype),
                "stored": array.dtype.name,
                "shape": array.shape,
            }
        (folder / "inputs.json").write_text(json.dumps(index))
        np.savez(folder / "expected.npz", allow_pickle=False, **expected)

    return storage.make_once(storage.cache("references") / arrays_key(probe), fill)


def expected_of(probe: Probe, with_gradients: bool) -> dict[str, Array]:
    left_out = set() if with_gradients else {f"d{name}" for name in probe.gradients}
    with np.load(folder_of(probe) / "expected.npz") as stored:
        return {name: stored[name] for name in stored.files if name not in left_out}
