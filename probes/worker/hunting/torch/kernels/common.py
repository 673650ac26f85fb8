"""What the families of generators share."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Callable, Iterable, Sequence

from ...calls import Call, Generator
from ...draws import Draw

HALVES = ("float16", "bfloat16")
FULL = ("float32", "float64")
# For kernels that may by right spread a NaN, or overflow on the way to a finite answer.
MODERATE = {"ordinary": "normal", "positive": "uniform", "whole": "integers(-3, 4)"}
# Sums of these are exact in any order and in every dtype, while they have few terms.
WHOLE = "integers(-3, 4)"
FEW_TERMS = 64
_ORDINARY_WORK = 6e8  # What a reference on the CPU may cost.
_HUGE_WORK = {"gpu": 1e13, "cpu": 2e10}


def applied(function: str, *arguments: object, **keywords: object) -> str:
    """The source of a call. Strings are source too, and a keyword that is None is left out."""
    named = [f"{name}={value}" for name, value in keywords.items() if value is not None]
    return f"{function}({', '.join([*map(str, arguments), *named])})"


def lines(*statements: str) -> str:
    return "\n".join(filter(None, statements))


def switch(draw: Draw, name: str, plain: float = 0) -> bool | None:
    """A keyword that is off unless it is given."""
    return draw.flag(name, plain) or None


def word(draw: Draw, name: str, options: Sequence[str]) -> str:
    return draw.pick(name, {option: f'"{option}"' for option in options})


def affordable(draw: Draw, call: Call, work: float) -> Call:
    """`work` counts multiplications. An output's element is worth about fifty."""
    draw.require(work <= _HUGE_WORK["gpu" if draw.on_gpu else "cpu"])
    return replace(call, is_laborious=work > _ORDINARY_WORK)


def sides(draw: Draw, rank: int, stretches: bool = True) -> list[int]:
    """The lengths of a signal, an image or a volume."""
    most = {1: 257, 2: 40, 3: 12}[rank]
    names = ("depth", "height", "width")[-rank:]
    return [draw.size(name, most, plain=4, stretches=stretches) for name in names]


def per_axis(draw: Draw, name: str, options: Sequence[int], rank: int) -> tuple[int, ...]:
    """Mostly the same along every axis."""
    last = draw.pick(name, options, plain=0.2)
    if rank == 1 or not draw.flag(f"uneven_{name}", plain=0.6):
        return (last,) * rank
    return (*(draw.pick(f"{name}{axis}", options) for axis in range(rank - 1)), last)


def shape_and_axis(draw: Draw) -> tuple[tuple[int, ...], int]:
    shape = draw.shape()
    return shape, draw.pick("dim", range(-1, -len(shape) - 1, -1))


def resized(shape: Sequence[int], axis: int, length: int) -> tuple[int, ...]:
    return tuple(length if i == axis % len(shape) else size for i, size in enumerate(shape))


def cudnn_switch(draw: Draw) -> str:
    switches = {
        "default": "",
        "disabled": "torch.backends.cudnn.enabled = False",
        "benchmark": "torch.backends.cudnn.benchmark = True",
        "deterministic": "torch.backends.cudnn.deterministic = True",
    }
    return draw.pick("cudnn", switches, plain=0.4) if draw.on_gpu else ""


def determinism(draw: Draw) -> str:
    """It selects other kernels, which sort where the usual ones add atomically."""
    is_on = draw.flag("deterministic", plain=0.6)
    return "torch.use_deterministic_algorithms(True, warn_only=True)" if is_on else ""


def kernel(operation: str, make: Callable[[Draw], Call], weight: int = 1) -> Generator:
    return Generator(operation, make, "kernel", weight)


def family(
    make: Callable[[str, Draw], Call], names: Iterable[str], prefix: str = "", weight: int = 1
) -> list[Generator]:
    """A generator for each name, which `make` is given."""
    return [kernel(prefix + name, functools.partial(make, name), weight) for name in names]
