"""One check whose result differs between two sides."""

from dataclasses import dataclass

from gpumatrix.model.terms import Cause


@dataclass(frozen=True)
class Difference:
    probe: str  # "*" where the cell as a whole is at fault.
    before: str
    after: str
    cause: Cause
    reason: str
