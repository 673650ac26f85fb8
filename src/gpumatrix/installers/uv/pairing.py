"""Solves so that what stands beside a framework suits its release, or is the user's own choice."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from gpumatrix.installers.uv import resolution
from gpumatrix.installers.uv.solver import Solver, name_in, specifier, url_in
from gpumatrix.knowledge.frameworks import FRAMEWORKS, moves_with_framework
from gpumatrix.model.lock import Pin
from gpumatrix.model.stack import Stack
from gpumatrix.model.terms import LATEST, NONE
from gpumatrix.util.errors import Conflict


def solved(
    stack: Stack, solver: Solver, lines: Sequence[str], release: str = ""
) -> tuple[Pin, ...]:
    """`release` is the framework's, where that is settled."""
    framework = FRAMEWORKS[stack.framework]
    if release:
        limits = _limits(stack, release, lines)
        return _overriding(stack, _within(solver, limits), lines)
    pins = _overriding(stack, solver, lines)
    found = {**solver.present, **{pin.name: pin.version for pin in pins if pin.version}}
    if not (package := framework.package_among(found)):
        return pins
    limits = _limits(stack, found[package], lines)
    if all(SpecifierSet(limits[n]).contains(found[n], True) for n in limits.keys() & found.keys()):
        return pins
    limits = {**limits, package: f"==={found[package]}"}
    return _overriding(stack, _within(solver, limits), lines)


def _limits(stack: Stack, release: str, lines: Sequence[str]) -> Mapping[str, str]:
    """A companion that the user pins is theirs to get wrong."""
    pinned = {name_in(line) for line in lines if url_in(line) or "==" in line}
    limits = FRAMEWORKS[stack.framework].companion_limits(release.partition("+")[0])
    return {name: limit for name, limit in limits.items() if name not in pinned}


def _within(solver: Solver, limits: Mapping[str, str]) -> Solver:
    bounds = (name + limit for name, limit in limits.items() if name not in solver.present)
    return replace(solver, constraints=(*solver.constraints, *bounds))


def _overriding(stack: Stack, solver: Solver, lines: Sequence[str]) -> tuple[Pin, ...]:
    """A release in `packages` takes the place of the one that the framework pins."""
    chosen = {n: v for n, v in stack.chosen_packages.items() if v not in (LATEST, NONE, "pre")}
    own = [name for name in chosen if moves_with_framework(name)]
    overrides = (*solver.overrides, *(specifier(name, chosen.pop(name)) for name in own))
    while True:
        try:
            return resolution.solved(replace(solver, overrides=overrides), lines)
        except Conflict as conflict:
            framework = FRAMEWORKS[stack.framework].packages
            pins = re.finditer(
                rf"\b(?:{framework})\S* depends on (?P<name>[\w-]+)\S*?==", str(conflict)
            )
            if not (name := next((pin["name"] for pin in pins if pin["name"] in chosen), None)):
                raise
            overrides += (specifier(name, chosen.pop(name)),)
