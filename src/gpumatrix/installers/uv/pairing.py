"""Solves so that what stands beside a framework suits its release, or is the user's own choice."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gpumatrix.installers.uv import resolution
from gpumatrix.installers.uv.solver import Solver, name_in, specifier, url_in
from gpumatrix.knowledge.frameworks import FRAMEWORKS, moves_with_framework
from gpumatrix.knowledge.frameworks.base import Framework
from gpumatrix.model.lock import Pin
from gpumatrix.model.stack import Stack
from gpumatrix.model.terms import LATEST, NONE
from gpumatrix.util.errors import Conflict


def solved(
    stack: Stack, solver: Solver, lines: Sequence[str], release: str = ""
) -> tuple[Pin, ...]:
    """`release` is the framework's, where that is settled."""
    framework = FRAMEWORKS[stack.framework]
    if not release:
        pins = _overriding(stack, solver, lines)
        found = {**solver.present, **{pin.name: pin.version for pin in pins if pin.version}}
        package = framework.package_among(found)
        if not package or found.keys().isdisjoint(framework.companions):
            return pins
        release = found[package]
        held = () if package in solver.present else (f"{package}==={release}",)
        solver = replace(solver, constraints=solver.constraints + held)
    return _overriding(stack, _for_release(framework, release, solver, lines), lines)


def _for_release(
    framework: Framework, release: str, solver: Solver, lines: Sequence[str]
) -> Solver:
    """A companion that the user pins is theirs to get wrong."""
    theirs = {*solver.present, *(name_in(line) for line in lines if url_in(line) or "==" in line)}
    limits = framework.companion_limits(release.partition("+")[0]).items()
    bounds = tuple(name + limit for name, limit in limits if name not in theirs)
    before = {pin.version for pin in solver.preferred if framework.package_among([pin.name])}
    outdated = framework.companions if before - {release} else ()
    preferred = tuple(pin for pin in solver.preferred if pin.name not in outdated)
    return replace(solver, constraints=solver.constraints + bounds, preferred=preferred)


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
