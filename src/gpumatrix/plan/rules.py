"""The compatibility rules. Each stays silent unless the data proves its case."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from gpumatrix import knowledge, versions
from gpumatrix.outcomes import Cause, Finding


@dataclass(frozen=True)
class Setup:
    """A stack on a host, as far as it is known. Empty text is unknown."""

    framework: str = ""
    version: str = ""
    python: str = ""
    cuda: str = ""
    cudnn: str = ""
    driver: str = ""
    gpu: str = ""
    capability: str = ""
    needs_system_cuda: bool = False  # It was to get CUDA from wheels, and cannot.

    @cached_property
    def release(self) -> knowledge.Release | None:
        return knowledge.release(self.framework, self.version)

    @cached_property
    def build(self) -> knowledge.Build | None:
        return self.release.build(self.cuda) if self.release and self.cuda else None

    @property
    def product(self) -> str:
        return f"{self.framework} {self.version}"

    @property
    def card(self) -> str:
        return f"{self.gpu or 'the GPU'} (compute capability {self.capability})"


def _python_has_wheels(setup: Setup) -> Finding | None:
    if not (setup.release and setup.release.python and setup.python):
        return None
    oldest, *newest = setup.release.python
    if versions.older(setup.python, oldest) or any(versions.older(n, setup.python) for n in newest):
        span = f"{oldest} to {newest[0]}" if newest else f"{oldest} or later"
        reason = f"{setup.product} needs Python {span}, not {setup.python}."
        return Finding(Cause.UNRESOLVABLE, reason, f"Use Python {span}.")
    return None


def _build_exists(setup: Setup) -> Finding | None:
    if not (setup.release and setup.cuda) or setup.build:
        return None
    *others, last = (
        f"{build.since} or a later {build.cuda}.x" if build.since else build.cuda
        for build in setup.release.builds
    )
    offered = f"{', '.join(others)} or {last}" if others else last
    reason = f"{setup.product} was never built for CUDA {setup.cuda}, only for {offered}."
    return Finding(Cause.UNRESOLVABLE, reason, f"Use CUDA {offered}.")


def _finds_its_libraries(setup: Setup) -> Finding | None:
    if not setup.needs_system_cuda:
        return None
    return Finding(
        Cause.LIBRARY_MISSING,
        f"{setup.product} does not load CUDA from NVIDIA's wheels.",
        "Set `libraries: system` and a `base` image that holds CUDA.",
    )


def _cudnn_suits_cuda(setup: Setup) -> Finding | None:
    cudnn, major = knowledge.cudnn(setup.cudnn), versions.shorten(setup.cuda, 1)
    if not cudnn or not knowledge.toolkits(major) or major in cudnn.cuda:
        return None
    built_for = " or ".join(cudnn.cuda)
    return Finding(
        Cause.LIBRARY_MISMATCH,
        f"cuDNN {setup.cudnn} exists for CUDA {built_for}, not for CUDA {setup.cuda}.",
        f"Use CUDA {built_for}, or a cuDNN that was built for CUDA {major}.",
    )


def _cudnn_suits_framework(setup: Setup) -> Finding | None:
    if not (setup.build and setup.build.cudnn and setup.cudnn):
        return None
    needed, major = versions.shorten(setup.build.cudnn, 2), versions.shorten(setup.build.cudnn, 1)
    if versions.in_series(setup.cudnn, major) and not versions.older(setup.cudnn, needed):
        return None
    span = f"{needed} or a later {major}.x" if needed != major else f"{major}.x"
    reason = f"{setup.product} for CUDA {setup.build.cuda} needs cuDNN {span}, not {setup.cudnn}."
    return Finding(Cause.LIBRARY_MISMATCH, reason, f"Use cuDNN {span}.")


def _driver_knows_gpu(setup: Setup) -> Finding | None:
    last = knowledge.last_driver(setup.capability) if setup.capability else None
    if not last or not versions.older(last, setup.driver):
        return None
    reason = f"Branch {last} is the last driver for {setup.card}; the host has {setup.driver}."
    return Finding(Cause.ARCH_UNSUPPORTED, reason, f"Install a driver of branch {last}.")


def _driver_runs_cuda(setup: Setup) -> Finding | None:
    floor = knowledge.driver_floor(setup.cuda)
    if not floor or not versions.older(setup.driver, floor):
        return None
    newest = knowledge.newest_cuda(setup.driver)
    return Finding(
        Cause.DRIVER_TOO_OLD,
        f"CUDA {setup.cuda} needs driver {floor} or later; the host has {setup.driver}.",
        f"Upgrade the driver to {floor} or later"
        + (f", or use a build for CUDA {newest}." if newest else "."),
    )


def _too_old_for(setup: Setup, what: str, oldest: str, fix: str) -> Finding | None:
    if not versions.older(setup.capability, oldest):
        return None
    reason = f"{what} needs compute capability {oldest} or higher, so not {setup.card}."
    return Finding(Cause.ARCH_UNSUPPORTED, reason, fix)


def _level(architecture: str) -> tuple[int, ...]:
    return divmod(int(architecture), 10)


def runs_natively(cubins: str, capability: str) -> bool:
    """Machine code serves its own major, from its minor up."""
    ours = versions.numbers(capability)
    return any(level[0] == ours[0] and level <= ours for level in map(_level, cubins.split()))


def _build_suits_gpu(setup: Setup) -> Finding | None:
    if not (setup.build and setup.release and setup.capability):
        return None
    build, what = setup.build, f"{setup.product} for CUDA {setup.build.cuda}"
    if not build.cubins:
        return _too_old_for(setup, what, build.oldest, "Use a build for an older CUDA.")
    through_ptx = build.ptx and _level(build.ptx) <= versions.numbers(setup.capability)
    if through_ptx or runs_natively(build.cubins, setup.capability):
        return None
    others = [b.cuda for b in setup.release.builds if runs_natively(b.cubins, setup.capability)]
    return Finding(
        Cause.ARCH_UNSUPPORTED,
        f"{what} has no kernels for {setup.card}, only for sm_{', '.join(build.cubins.split())}.",
        f"Use its build for CUDA {' or '.join(others)}."
        if others
        else f"Use a release of {setup.framework} that was built for this GPU.",
    )


def _toolkit_suits_gpu(setup: Setup) -> Finding | None:
    if not (toolkits := knowledge.toolkits(setup.cuda)):
        return None
    older_major = versions.numbers(setup.cuda)[0] - 1
    fix = f"Use a build for CUDA {older_major} or older."
    return _too_old_for(setup, f"CUDA {setup.cuda}", toolkits[0].oldest, fix)


def _cudnn_suits_gpu(setup: Setup) -> Finding | None:
    if not (setup.capability and (cudnn := knowledge.cudnn(setup.cudnn))):
        return None
    fix = "Use cuDNN 9.10.2.21, the last for Maxwell, Pascal and Volta."
    if cudnn.oldest != "7.5":
        fix = "Use an older cuDNN."
    if found := _too_old_for(setup, f"cuDNN {setup.cudnn}", cudnn.oldest, fix):
        return found
    # Only cuDNN 9 on CUDA 12 or later carries PTX for GPUs that came after it.
    toolkits = knowledge.toolkits(setup.cuda)
    if not toolkits or not (versions.older(setup.cudnn, "9") or versions.older(setup.cuda, "12")):
        return None
    newest = toolkits[-1].newest
    # cuDNN 7 picks kernels by the exact capability; later ones take any of the same major.
    reach = newest if versions.older(setup.cudnn, "8") else versions.shorten(newest, 1)
    if not versions.older(reach, setup.capability):
        return None
    first = next(
        name
        for name, facts in knowledge.table("cuda")["toolkit"].items()
        if not versions.older(facts["newest"], min(setup.capability, "12.1", key=versions.numbers))
    )
    return Finding(
        Cause.ARCH_UNSUPPORTED,
        f"cuDNN {setup.cudnn} for CUDA {setup.cuda} predates {setup.card}.",
        f"Use a build for CUDA {first} or later.",
    )


# What is wrong with the stack anywhere comes before what is wrong with it on this host.
RULES: tuple[Callable[[Setup], Finding | None], ...] = (
    _python_has_wheels,
    _build_exists,
    _finds_its_libraries,
    _cudnn_suits_cuda,
    _cudnn_suits_framework,
    _driver_knows_gpu,
    _driver_runs_cuda,
    _build_suits_gpu,
    _toolkit_suits_gpu,
    _cudnn_suits_gpu,
)


@lru_cache(maxsize=4096)
def obstacle(setup: Setup) -> Finding | None:
    """The first reason why `setup` cannot work."""
    if setup.gpu and not setup.capability:
        setup = replace(setup, capability=knowledge.capability(setup.gpu) or "")
    return next(filter(None, (rule(setup) for rule in RULES)), None)


def reassurance(setup: Setup) -> str:
    """What can be said of a setup that no rule excludes."""
    toolkits = knowledge.toolkits(setup.cuda)
    if toolkits and versions.older(setup.driver, toolkits[0].driver):
        return (
            f"Driver {setup.driver} runs CUDA {setup.cuda} through minor-version compatibility, "
            "which lacks newer driver calls and PTX."
        )
    if setup.gpu and not (setup.capability or knowledge.capability(setup.gpu)):
        return f"No rule excludes it, but the rules do not know the GPU {setup.gpu}."
    if setup.version and knowledge.releases(setup.framework) and not setup.release:
        return f"No rule excludes it, but the rules do not know {setup.product}."
    return "No rule excludes it."
