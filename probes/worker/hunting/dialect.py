"""What the hunt asks of a framework. Each has a package here, named after it.

The package imports no framework, and has a `DIALECT`. Its module `runtime`, which only sandboxes
import, has a `RUNTIME`.
"""

from __future__ import annotations

import importlib
import re
from abc import ABC, abstractmethod
from typing import Any, Mapping, Sequence

from . import layouts
from .calls import Call, Generator, Input, Shape

_WORD = re.compile(r"(?<![\w.])(normal|uniform|ramp|shuffled|integers\(([^()]*)\))(?![\w(])")


class Dialect(ABC):
    """Writes a framework's source text. An input's master copy is on the host, under its name."""

    layouts: Sequence[str] = ()
    host_library: str  # What `xp` stands for in recipes.
    variables: Mapping[str, str] = {}  # For the environment of every sandbox.
    surveys = False  # Whether some generators come from looking at the installed framework.
    revisits = 3  # With other values, of a call whose kernels the framework has kept.
    compiler_warm_up = 0  # Seconds that a process's first program takes, on top of its own.
    calls_per_turn = 16  # Of one generator in one sandbox, which then has its kernels loaded.

    def __init__(self, device: str) -> None:
        self.on_gpu = device == "gpu"

    @abstractmethod
    def generators(self, survey: Sequence[Any]) -> list[Generator]: ...

    @abstractmethod
    def preamble(self, call: Call, body: str) -> str:
        """The imports, seed and helper functions that the rest of the script, `body`, needs."""

    @abstractmethod
    def word(self, word: str, each: Input, arguments: str) -> str:
        """One of the words of a recipe."""

    @abstractmethod
    def cast(self, values: str, each: Input) -> str:
        """The master copy: of the input's dtype and, if the values are a literal, its shape."""

    @abstractmethod
    def tested(self, call: Call, whole: Sequence[Shape] = (), function: str = "") -> str:
        """Statements that set `got`, with each input on the device and in its layout.

        `whole` has larger shapes, of zeros, at whose far corner the inputs lie. `function`
        stands in for the call's `wrapped`.
        """

    @abstractmethod
    def expected(self, call: Call, function: str, wide: bool) -> str:
        """Statements that set `want`, with dense inputs: in float64 if `wide`, else as they are."""

    @abstractmethod
    def on_host(self, output: str, dtype: str) -> str:
        """An expression for one output on the host, in `dtype`."""

    @abstractmethod
    def wait(self) -> str:
        """A statement that waits for `got`, so that a kernel's error shows. It may be empty."""

    def reference(self, call: Call) -> str:
        return call.reference or call.code

    def master(self, each: Input) -> str:
        """Statements that make an input's master copy."""

        def spelled(step: str) -> str:
            step = _WORD.sub(lambda m: self.word(m[1].partition("(")[0], each, m[2]), step)
            return re.sub(r"\bxp\.", f"{self.host_library}.", step)

        steps = [spelled(step) for step in each.values.split("; ")]
        steps[-1] = self.cast(steps[-1], each)
        if each.layout in layouts.BROADCAST:
            repeated = f"{self.host_library}.broadcast_to({first_row(each)}, {each.shape})"
            steps.append(self.cast(repeated, each))
        return "\n".join(f"{each} = {step}" for step in steps)


class Runtime(ABC):
    """Handles a framework's arrays, in a sandbox."""

    @abstractmethod
    def start(self, device: str, memory: int) -> None:
        """Take no more than `memory` bytes of the GPU. Raise if there is no such device."""

    @abstractmethod
    def reset(self) -> None:
        """Before each call: undo what the last one's setup switched, and drop what it cached."""

    @abstractmethod
    def synchronize(self) -> None:
        """Raises once the device is beyond use."""

    @abstractmethod
    def download(self, array: Any) -> tuple[Any, str]:
        """A NumPy array that holds the values exactly, and the name of their own dtype."""

    @abstractmethod
    def master(self, values: Any) -> Any:
        """A NumPy array as a master copy."""

    def to_survey(self, wanted: Sequence[str]) -> list[int]:
        """Keys of the framework's own operations that match a glob."""
        return []

    def survey(self, key: int, device: str, may_run: bool) -> Any:
        """JSON for the dialect to make a generator of, or None. It may run the operation."""
        return None


def first_row(each: Input) -> str:
    """What a broadcast input repeats."""
    return f"{each}[{('', ':, ', '..., ')[layouts.BROADCAST[each.layout]]}:1]"


def operand(expression: str) -> str:
    """In brackets, unless a method can follow it as it is."""
    outer = expression
    while (emptied := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", outer)) != outer:
        outer = emptied
    return f"({expression})" if re.search(r"[^\w.]", outer) else expression


def dialect_of(framework: str, device: str) -> Dialect:
    dialect: Dialect = importlib.import_module(f".{framework}", __package__).DIALECT(device)
    return dialect


def runtime_module(framework: str) -> str:
    return f"{__package__}.{framework}.runtime"
