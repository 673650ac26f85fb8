"""Master copies that NumPy makes, for the frameworks that take its arrays."""

from __future__ import annotations

from . import dtypes
from .calls import Input
from .dialect import Dialect


class NumpyMasters(Dialect):
    host_library = "np"

    def masters_preamble(self, body: str) -> list[str]:
        """The lines of the preamble that the master copies need. The imports come first."""
        imports = "import ml_dtypes, numpy as np" if "ml_dtypes." in body else "import numpy as np"
        return [imports, *["rng = np.random.default_rng(0)"] * ("rng." in body)]

    def host_dtype(self, dtype: str) -> str:
        """An expression for the dtype."""
        if dtype.startswith(("bfloat", "float8")):
            return f"ml_dtypes.{dtype}"
        return "bool" if dtype == "bool" else f"np.{dtype}"

    def word(self, word: str, each: Input, arguments: str) -> str:
        normal = f"rng.standard_normal({each.shape})"
        return {
            "normal": f"({normal} + 1j * {normal})" if each.dtype in dtypes.COMPLEX else normal,
            "uniform": f"rng.random({each.shape})",
            "integers": f"rng.integers({arguments}, {each.shape})",
            "ramp": f"np.arange({each.elements}).reshape({each.shape})",
            "shuffled": f"rng.permutation({each.elements}).reshape({each.shape})",
        }[word]

    def cast(self, values: str, each: Input) -> str:
        dtype = self.host_dtype(each.dtype)
        if values.startswith("["):
            return f"np.array({values}, {dtype}).reshape({each.shape})"
        # Unlike `astype`, this makes an array of a scalar, to which 0-d arithmetic decays.
        return f'np.array({values}, {dtype}, order="C")'
