"""RNN, GRU and LSTM."""

from typing import Any

from gpumatrix.outcomes import Tier
from gpumatrix.probes.cases import CORE, F32, F64, FULL, HALVES, normal, probe_id
from gpumatrix.probes.model import Probe
from gpumatrix.probes.references import recurrent

_GATES = {"rnn": 1, "gru": 3, "lstm": 4}
# A case's steps, batch, features, state size and sequence lengths.
_CASES: dict[str, tuple[int, int, int, int, list[int] | None]] = {
    "batch1": (7, 1, 16, 32, None),
    "batch5": (7, 5, 16, 32, None),
    "masked": (7, 5, 16, 32, [7, 3, 5, 1, 6]),
    "odd": (3, 33, 13, 67, None),
}


def layer(cell: str, case: str, dtype: str = F32, tier: Tier = FULL, **mode: Any) -> Probe:
    steps, batch, features, state, lengths = _CASES[case]
    gates, scale = _GATES[cell] * state, state**-0.5
    inputs = {
        "x": normal(steps, batch, features),
        "h0": normal(batch, state, scale=0.5),
        "w_ih": normal(gates, features, scale=scale),
        "w_hh": normal(gates, state, scale=scale),
        "b_ih": normal(gates, scale=scale),
        "b_hh": normal(gates, scale=scale),
    } | ({"c0": normal(batch, state, scale=0.5)} if cell == "lstm" else {})
    return Probe(
        probe_id(cell, case, dtype, mode),
        "recurrent",
        recurrent.recurrent,
        inputs,
        dtype,
        tier,
        {"cell": cell, "lengths": lengths},
        tuple(inputs),
        mode,
        terms=max(gates, steps * batch),
        depth=4 * steps,  # A product and an activation for each step, forward and backward.
    )


PROBES = [
    *(layer(cell, "batch5", tier=FULL if cell == "rnn" else CORE) for cell in _GATES),
    *(layer(cell, "batch1", tier=CORE if cell == "gru" else FULL) for cell in _GATES),
    *(layer(cell, case) for cell in _GATES for case in ("masked", "odd")),
    *(layer(cell, "batch5", dtype) for cell in _GATES for dtype in HALVES),
    *(layer(cell, "batch5", tf32=True) for cell in ("gru", "lstm")),
    layer("lstm", "batch5", F64),
]
