"""All probes, and choosing among them."""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Protocol, TypeVar

from gpumatrix.errors import BadInput, suggest
from gpumatrix.outcomes import ESSENTIAL_FAMILIES, Tier, matches
from gpumatrix.probes import cases
from gpumatrix.probes.model import Probe


class Tiered(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def tier(self) -> Tier: ...


Item = TypeVar("Item", bound=Tiered)


@cache
def all_probes() -> tuple[Probe, ...]:
    probes: list[Probe] = []
    for module in pkgutil.iter_modules(cases.__path__):
        probes += importlib.import_module(f"{cases.__name__}.{module.name}").PROBES
    first = {family: place for place, family in enumerate(ESSENTIAL_FAMILIES)}
    return tuple(
        sorted(probes, key=lambda p: (list(Tier).index(p.tier), first.get(p.family, 9), p.family))
    )


def choose(among: Sequence[Item], tier: Tier, patterns: Sequence[str]) -> list[Item]:
    in_tier = [probe for probe in among if tier.includes(probe.tier)]
    for pattern in patterns:
        if any(matches(probe.id, pattern) for probe in in_tier):
            continue
        if higher := [probe.tier for probe in among if matches(probe.id, pattern)]:
            raise BadInput(f"--probe {pattern}: these probes need --tier {higher[0]}")
        raise no_match(pattern, [probe.id for probe in among])
    return [p for p in in_tier if not patterns or any(matches(p.id, glob) for glob in patterns)]


def no_match(pattern: str, ids: Iterable[str]) -> BadInput:
    exact = "/" in pattern and "*" not in pattern
    names = {probe if exact else probe.partition("/")[0] for probe in ids}
    advice = suggest(pattern.removesuffix("/*"), sorted(names))
    if len(advice) > 400:
        advice = "`gpumatrix probes` lists them"
    return BadInput(f"--probe {pattern}: no probe matches; {advice}")


def select(tier: Tier, patterns: Sequence[str] = ()) -> list[Probe]:
    return choose(all_probes(), tier, patterns)
