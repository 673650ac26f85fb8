"""All that can be run in a cell: the suite, the user's own probes and commands, and reproducers."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gpumatrix.config import selectors
from gpumatrix.model.matrix import Cell, Matrix, Selector
from gpumatrix.model.terms import Tier
from gpumatrix.probes import faults, suite
from gpumatrix.probes.model import Check, Reproducer
from gpumatrix.probing import probe_files
from gpumatrix.util.errors import BadInput


class Checks:
    def __init__(self, matrix: Matrix, findings: Sequence[Reproducer] = ()) -> None:
        self._cells: dict[Check, Selector] = {}
        for file in matrix.probe_files:
            self._cells |= dict.fromkeys(probe_files.load(matrix.path(file.path)), file.cells)
        for name, count in Counter(probe.id for probe in self._cells).items():
            if count > 1:
                raise BadInput(f"The probe files define {name} twice.")
        self._cells |= {command: command.cells for command in matrix.commands}
        self.own = list(self._cells)
        reproducers = [*faults.reproducers().values(), *findings]
        self.all: list[Check] = [*suite.all_probes(), *self.own, *reproducers]

    def select(self, tier: Tier, patterns: Sequence[str]) -> list[Check]:
        return suite.choose(self.all, tier, patterns)

    def of_cell(self, cell: Cell, checks: Iterable[Check]) -> list[Check]:
        own = self._cells
        return [c for c in checks if c not in own or selectors.matches(own[c], cell)]
