"""All probes, and choosing among them."""

import importlib
import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache

from gpumatrix.errors import BadInput, suggest
from gpumatrix.outcomes import ESSENTIAL_FAMILIES, Tier
from gpumatrix.probes import cases
from gpumatrix.probes.model import Probe


@cache
def all_probes() -> tuple[Probe, ...]:
    probes: list[Probe] = []
    for module in pkgutil.iter_modules(cases.__path__):
        probes += importlib.import_module(f"{cases.__name__}.{module.name}").PROBES
    first = {family: place for place, family in enumerate(ESSENTIAL_FAMILIES)}
    return tuple(
        sorted(probes, key=lambda p: (list(Tier).index(p.tier), first.get(p.family, 9), p.family))
    )


def matches(probe_id: str, pattern: str) -> bool:
    """A glob over ids; a bare family name stands for all of its probes."""
    return fnmatchcase(probe_id, pattern) or probe_id.partition("/")[0] == pattern


def select(tier: Tier, patterns: Sequence[str] = ()) -> list[Probe]:
    in_tier = [probe for probe in all_probes() if tier.includes(probe.tier)]
    for pattern in patterns:
        if any(matches(probe.id, pattern) for probe in in_tier):
            continue
        if higher := [probe.tier for probe in all_probes() if matches(probe.id, pattern)]:
            raise BadInput(f"--probe {pattern}: these probes need --tier {higher[0]}")
        names = {p.id if "/" in pattern and "*" not in pattern else p.family for p in all_probes()}
        advice = suggest(pattern.removesuffix("/*"), sorted(names))
        if len(advice) > 400:
            advice = "`gpumatrix probes` lists them"
        raise BadInput(f"--probe {pattern}: no probe matches; {advice}")
    return [p for p in in_tier if not patterns or any(matches(p.id, glob) for glob in patterns)]
