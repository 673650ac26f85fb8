"""JAX: one plug-in per CUDA major, chosen by an extra."""

from collections.abc import Iterator, Mapping

from gpumatrix.knowledge.frameworks.base import Framework, Origin
from gpumatrix.model.stack import Stack
from gpumatrix.probes.gaps import gap
from gpumatrix.util import versions


class Jax(Framework):
    name = "jax"
    packages = "jax"
    own_libraries = "jaxlib|jax-cuda.*"
    companions = ("jax-cuda11-plugin", "jax-cuda12-plugin", "jax-cuda13-plugin")
    conda_packages = ("jax", "jaxlib")
    conda_variant = "jaxlib"
    gpu_files = ("jax_plugins/xla_cuda*", "jaxlib/cuda/*.so")
    numpy_2_since = "0.4.26"
    lanes = 16
    cores_per_lane = 1  # Its probes differ so much in cost that fewer would leave cores idle.
    tunes_kernels = True
    gaps = (
        gap("JAX has no streams of its own choosing.", "stream"),
        gap("JAX has no autocast.", "autocast"),
        gap("XLA has no float16 attention on the CPU.", "cpu attention float16"),
        gap("JAX's cuDNN attention trains on even lengths.", "attention/cudnn-one-query-bfloat16"),
    )

    def origins(self, stack: Stack) -> Iterator[Origin]:
        yield Origin("jax")

    def companion_limits(self, version: str) -> Mapping[str, str]:
        # A plug-in does not say which jaxlib it is for.
        return dict.fromkeys(self.companions, f"<={version}")

    def requirements(self, stack: Stack, origin: Origin, version: str) -> list[str]:
        # Releases before these set no limit, and do not load with a later NumPy or SciPy.
        limits = {self.numpy_2_since: "numpy<2", "0.4.24": "scipy<1.13"}
        needed = [limit for fixed, limit in limits.items() if versions.older(version, fixed)]
        return [*self._own(stack, version), *needed]

    def _own(self, stack: Stack, version: str) -> list[str]:
        # Before 0.4.30, jax alone does not depend on jaxlib.
        plain = f"jax[cpu]=={version}" if versions.older(version, "0.4.30") else f"jax=={version}"
        if not stack.wants_gpu:
            return [plain]
        major = self.cuda_major(stack, version)
        # Before the plug-ins, CUDA was part of jaxlib. No extra names the plug-in for CUDA 11.
        in_jaxlib = versions.older(version, "0.4.22")
        if not stack.uses_wheels:
            plugin = [plain, f"jax-cuda{major}-plugin<={version}"]
            return [f"jax[cuda{major}_local]=={version}"] if in_jaxlib else plugin
        extra = f"cuda{major}_pip" if in_jaxlib or major == "11" else f"cuda{major}"
        # These were built against cuDNN 8, and would take 9.
        cudnn = [f"nvidia-cudnn-cu{major}<9"] if versions.older(version, "0.4.26") else []
        return [f"jax[{extra}]=={version}", *cudnn]
