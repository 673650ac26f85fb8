"""A generator with its choices, which is all that it takes to make a call again."""

from __future__ import annotations

from typing import NamedTuple

from .calls import Call, Generator
from .draws import Choices, Draw, Explorer, Setting
from .experiments import Experiment
from .results import Result


class Case(NamedTuple):
    generator: Generator
    choices: Choices  # Those that are not plain.

    def but(self, changes: Choices) -> Case:
        return Case(self.generator, {**self.choices, **changes})

    def without(self, *names: str) -> Case:
        return Case(self.generator, {k: v for k, v in self.choices.items() if k not in names})

    def drawn(self, setting: Setting, explorer: Explorer | None = None) -> tuple[Call, Draw]:
        """Raises Unfit if the choices make no call."""
        draw = Draw(setting, self.choices, explorer)
        return self.generator.make(draw), draw

    @property
    def is_heavy(self) -> bool:
        """Whether a size or a stride is so large that it needs gigabytes."""
        return any(
            "past" in str(choice) and "2^" in str(choice) for choice in self.choices.values()
        )

    @property
    def trigger(self) -> str:
        return ", ".join(spelled(*choice) for choice in self.choices.items())


class Tried(NamedTuple):
    case: Case  # With only the choices that took effect.
    result: Result
    draw: Draw | None = None
    experiment: Experiment | None = None


def spelled(name: str, choice: str | int) -> str:
    if choice == "True":
        return name
    return f"{name} {choice}" if str(choice).startswith("past ") else f"{name}={choice}"
