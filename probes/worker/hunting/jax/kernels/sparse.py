"""Sparse products, by XLA's own scatters and by cuSPARSE."""

from __future__ import annotations

from ...calls import Call, Generator
from ...draws import Draw
from ..writing import FULL_OR_COMPLEX, jitted

_ROWS = "jnp.arange(i.size, dtype=i.dtype) // i.shape[1]"
_STARTS = "jnp.arange(len(i) + 1, dtype=i.dtype) * i.shape[1]"
_FORMATS = {
    "BCOO": f"v.ravel(), jnp.stack([{_ROWS}, i.ravel()], 1)",
    "BCSR": f"v.ravel(), i.ravel(), {_STARTS}",
    "CSR": f"v.ravel(), i.ravel(), {_STARTS}",
    "COO": f"v.ravel(), {_ROWS}, i.ravel()",
}
_LONGEST = 2**22  # A huge call's indices would be neither sorted nor unique.


def _product(draw: Draw) -> Call:
    dtype, name = draw.dtype(FULL_OR_COMPLEX), draw.pick("format", list(_FORMATS))
    rows, entries = draw.size("rows", 257), draw.size("entries", 33, stretches=False)
    band = draw.size("band", 33)
    draw.require(max(rows, band) < _LONGEST)
    draw.array("v", (rows, entries), dtype, "normal")
    # A row has one entry in each band of columns.
    draw.array("i", (rows, entries), "int32", f"ramp % {entries} * {band} + integers(0, {band})")
    is_transposed = name != "BCSR" and draw.flag("transposed")
    width = () if draw.flag("vector") else (draw.size("width", 65),)
    draw.array("b", (rows if is_transposed else entries * band, *width), dtype, "normal")
    promises = {"COO": ", rows_sorted=True", "CSR": ""}.get(name, ", indices_sorted=True")
    promises *= draw.flag("promises sorted")
    matrix = f"sparse.{name}(({_FORMATS[name]}), shape={(rows, entries * band)}{promises})"
    uses_cusparse = draw.on_gpu and name.startswith("B") and draw.flag("cusparse")
    setup = "from jax.experimental import sparse\n"
    setup += f'jax.config.update("jax_bcoo_cusparse_lowering", {uses_cusparse})'
    return jitted(draw, f"{matrix}{'.T' * is_transposed} @ b", name == "BCOO", setup=setup)


GENERATORS = [Generator("experimental.sparse.matmul", _product, "kernel", 2)]
