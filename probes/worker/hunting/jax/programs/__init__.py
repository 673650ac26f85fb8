"""Short random programs. A theme has few enough steps that any two of them soon meet."""

from ...calls import Generator
from ...dtypes import FLOATS
from ..writing import FULL, INTEGERS
from . import control, floats, integers, movement
from .chains import Theme

_MOVED = ("int32", *FLOATS, "int8", "uint8", "int16", "int64", "complex64")
_SHAPING = {"reshape": movement.reshape, "transpose": movement.transpose}
_MOVEMENT = {**movement.SLICING, **movement.GATHERING}
_COUNTING = {name: integers.SELECTING[name] for name in ("sum", "extreme", "position", "scan")}
_ADDING = {name: integers.ARITHMETIC[name] for name in ("add", "iota", "remainder", "compare")}
_THEMES = [  # With their weights.
    (Theme(movement.SLICING, _MOVED, (1, 2, 3), FULL), 4),
    (Theme(_MOVEMENT, _MOVED, gradients=FULL), 4),
    (Theme({**_MOVEMENT, **_COUNTING, **_ADDING}, INTEGERS), 3),
    (Theme(integers.ARITHMETIC, INTEGERS, (1, 2)), 4),
    (Theme({**integers.SELECTING, **_SHAPING}, INTEGERS), 3),
    (Theme({**floats.REDUCING, **_SHAPING}, FLOATS, (2, 1, 3, 4), FLOATS), 3),
    (Theme(floats.MULTIPLYING, FLOATS, (2, 3), FLOATS), 3),
    (Theme(control.STEPS, ("int32", "float32", "uint8", "int64"), (2, 3), FULL, (1, 4)), 2),
]
GENERATORS = [Generator("jit", theme.program, "program", weight) for theme, weight in _THEMES]
