"""What a framework or a GPU lacks by design. Nothing else may make a probe `unsupported`,
except an adapter's check of its framework's version or kernel registry.
"""

from dataclasses import dataclass

from gpumatrix import versions
from gpumatrix.probes.model import Probe

FORWARD_ONLY = ("cupy", "onnxruntime")


@dataclass(frozen=True)
class Gap:
    """Covers a probe that has all the traits in any one of `when`. See `traits`."""

    reason: str
    when: tuple[str, ...]


def _gap(reason: str, *when: str) -> Gap:
    return Gap(reason, when)


GAPS: dict[str, list[Gap]] = {
    "torch": [],
    "jax": [
        _gap("JAX has no streams of its own choosing.", "stream"),
        _gap("JAX has no autocast.", "autocast"),
        _gap("XLA has no float16 attention on the CPU.", "cpu attention float16"),
    ],
    "cupy": [
        _gap(
            "CuPy has no neural-network layers.",
            *("convolution", "pooling", "batchnorm", "layernorm", "groupnorm", "recurrent"),
            *("attention", "loss", "upsample_block", "lenet", "wide_network", "huge_volume"),
            "kernel=convolution",
        ),
        _gap("CuPy has no int8 or float8 products.", "matmul int8", "matmul float8_e4m3fn"),
        _gap("CuPy has no autocast.", "autocast"),
        _gap("CuPy's compiler fuses elementwise formulas only.", "compile concatenate_and_roll"),
        _gap("CuPy does not capture cuBLAS calls in a graph.", "graph matmul"),
    ],
}

# The compute capability that each of these needs.
_GPU_FEATURES = {"bfloat16": "8.0", "tf32": "8.0", "backend=cudnn": "8.0", "float8_e4m3fn": "8.9"}
_GPU_FEATURES |= {"autocast=bfloat16": "8.0", "matmul int8": "7.5"}


def traits(probe: Probe) -> set[str]:
    """Its operation and dtype, the name of each mode, and name=value for each mode and param."""
    settings = (f"{name}={value}" for name, value in {**probe.params, **probe.mode}.items())
    return {probe.operation, probe.dtype, *probe.mode, *settings}


def lack(framework: str, probe: Probe, capability: str | None) -> str:
    """Why the probe does not apply; empty if it does. `capability` is None on the CPU."""
    if probe.mode.get("companion") == framework:
        return "The companion is this framework itself."
    present = traits(probe) | {"cpu" if capability is None else "gpu"}
    for gap in GAPS[framework]:
        if any(present >= set(needed.split()) for needed in gap.when):
            return gap.reason
    for feature, level in _GPU_FEATURES.items():
        if present >= set(feature.split()) and versions.older(capability or "", level):
            return f"It needs compute capability {level} or higher."
    return "The CPU has no TF32." if present >= {"cpu", "tf32"} else ""
