"""Applies the rules to a cell."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpumatrix import knowledge, versions
from gpumatrix.frameworks import FRAMEWORKS
from gpumatrix.gpus import Gpu
from gpumatrix.matrix.model import DEFAULT, Cell, Stack
from gpumatrix.outcomes import Cause, Finding
from gpumatrix.plan import rules


@dataclass(frozen=True)
class Prediction:
    runnable: bool
    finding: Finding


def expected_versions(stack: Stack, resolved: Mapping[str, str]) -> dict[str, str]:
    """The best that is known of each axis: from a lock, the file, or the release's defaults."""
    declared = {axis: getattr(stack, axis) for axis in ("version", "python", "cuda", "cudnn")}
    known = {axis: value if versions.numbers(value) else "" for axis, value in declared.items()}
    known |= {axis: resolved[axis] for axis in known if resolved.get(axis)}
    if stack.framework == "cudnn":
        known["version"] = known["cudnn"] = known["version"] or known["cudnn"]
    if not stack.wants_gpu:
        return known | {"cuda": "", "cudnn": ""}
    release = knowledge.release(stack.framework, known["version"])
    if release and not stack.index:
        build = release.build(known["cuda"] or release.default)
        if build and len(build.cuda) > len(known["cuda"]):
            known["cuda"] = build.cuda
        if build and stack.cudnn == DEFAULT and FRAMEWORKS[stack.framework].pins_cudnn:
            known["cudnn"] = known["cudnn"] or build.cudnn
    return known


def predict(cell: Cell, gpu: Gpu | None, resolved: Mapping[str, str]) -> Prediction:
    """`gpu` is the host's real one, where it has been seen; `resolved` comes from a lock."""
    stack, host = cell.stack, cell.host
    if stack.exists:
        return Prediction(True, Finding(Cause.NONE, "It is tested as it is."))
    known = expected_versions(stack, resolved)
    hardware = {}
    if stack.wants_gpu:
        hardware = {"driver": host.driver, "gpu": host.gpu}
        if gpu:
            hardware = {"driver": gpu.driver, "gpu": gpu.name, "capability": gpu.capability}
    too_early = versions.older(known["version"], FRAMEWORKS[stack.framework].loads_wheels_since)
    setup = rules.Setup(
        framework=stack.framework,
        # Another index may hold builds that the makers never published.
        version="" if stack.index else known["version"],
        python=known["python"],
        cuda=known["cuda"],
        cudnn=known["cudnn"],
        needs_system_cuda=stack.uses_wheels and too_early and not stack.index,
        **hardware,
    )
    if finding := rules.obstacle(setup):
        return Prediction(False, finding)
    return Prediction(True, Finding(Cause.NONE, rules.reassurance(setup)))
