"""Products in int8 and float8, and products in groups."""

from __future__ import annotations

from ...calls import Call
from ...draws import Draw
from .common import affordable, applied, kernel, switch

_E4M3, _E5M2 = "float8_e4m3fn", "float8_e5m2"
_BLOCK = 128


def _int_mm(draw: Draw) -> Call:
    m = draw.size("rows", 257, least=17)
    k, n = draw.size("inner", 513, step=8), draw.size("columns", 257, step=8)
    values = {"small": "integers(-5, 6)", "whole-range": "integers(-128, 128)"}
    draw.array("a", (m, k), "int8", values)
    is_by_rows = draw.flag("row_major")
    draw.array("b", (k, n) if is_by_rows else (n, k), "int8", values)
    b = "b" if is_by_rows else "b.T"
    call = draw.call(f"torch._int_mm(a, {b})", reference=f"(a.double() @ {b}.double()).int()")
    return affordable(draw, call, m * n * (k + 50))


def _scaled_mm(draw: Draw) -> Call:
    scaling = draw.pick("scaling", ("tensor", "row", "block") if draw.on_gpu else ("tensor",), 0.3)
    is_blocked, is_fast = scaling == "block", switch(draw, "use_fast_accum")
    m, n = draw.size("rows", 257, step=4 if is_blocked else 1), draw.size("columns", 257, step=16)
    # Fast accumulation drops digits by design, and ever more of them over a long sum.
    k = draw.size("inner", 513, step=_BLOCK if is_blocked else 16, stretches=not is_fast)
    pairs = {"e4m3": (_E4M3, _E4M3), "e5m2-e4m3": (_E5M2, _E4M3), "e4m3-e5m2": (_E4M3, _E5M2)}
    left, right = draw.pick("operands", pairs, plain=0.3)
    views = draw.flag("views", plain=0.7)  # Most are refused.
    draw.array("a", (m, k), left, "normal", views=views)
    draw.array("b", (n, k), right, "normal", views=views)
    shapes = {"row": ((m, 1), (1, n)), "block": ((k // _BLOCK, m), (k // _BLOCK, n))}
    for name, shape in zip(("scale_a", "scale_b"), shapes.get(scaling, ((), ()))):
        draw.array(name, shape, "float32", "uniform + 0.25", gradient=False, views=False)
    outs = ("bfloat16", "float16", "float32", *[_E4M3] * (scaling == "tensor"))
    out = draw.pick("out_dtype", outs)
    scales, product = ["scale_a", "scale_b"], "(a.double() * scale_a) @ (b.double().T * scale_b)"
    if is_blocked:
        scales[0] = "scale_a.T"
        product = product.replace("scale_a", f"scale_a.T.repeat_interleave({_BLOCK}, 1)")
        product = product.replace("scale_b", f"scale_b.repeat_interleave({_BLOCK}, 0)")
    options: dict[str, object] = {"out_dtype": f"torch.{out}", "use_fast_accum": is_fast}
    if out != "float32" and not is_blocked and draw.flag("bias"):
        kind = "bfloat16" if out == _E4M3 else out
        options["bias"] = draw.array("bias", (n,), kind, "normal * 4", False, views)
        product += " + bias"
    # It applies only to a float8 output, which CUDA multiplies by it and the CPU divides.
    if out == _E4M3 and (factor := draw.pick("scale_result", (None, 0.25, 4.0))):
        options["scale_result"] = f"torch.tensor({factor}, device=a.device)"
        product = f"({product}) {'*' if draw.on_gpu else '/'} {factor}"
    code = applied("torch._scaled_mm", "a", "b.T", *scales, **options)
    # Tensor cores sum float8 products with fewer digits than float32 has.
    call = draw.call(code, reference=product, precision="float16")
    return affordable(draw, call, m * n * (k + 50))


def _grouped_mm(draw: Draw) -> Call:
    dtype = draw.pick("dtype", ("bfloat16", "float16", "float32"), plain=0.6)
    split = draw.pick("split", ("rows", "none", "inner", "columns"))
    shares = draw.pick("groups", {"even": (1, 1), "uneven": (1, 3, 2), "one-empty": (2, 0, 1)})
    # Each group must begin at a multiple of 16 bytes, in the backward pass too.
    sizes = {name: draw.size(name, 129, step=8) for name in ("rows", "inner", "columns")}
    parts = [share * sizes.get(split, 0) for share in shares]
    m, k, n = (sum(parts) if name == split else size for name, size in sizes.items())
    is_left_whole, is_right_whole = split in ("none", "columns"), split in ("none", "rows")
    draw.array("a", (*[len(shares)] * is_left_whole, m, k), dtype, "normal", views=False)
    is_by_rows = draw.flag("row_major")
    shape = (*[len(shares)] * is_right_whole, *((k, n) if is_by_rows else (n, k)))
    draw.array("b", shape, dtype, "normal", views=False)
    b = "b" if is_by_rows else "b.mT"
    ends = [sum(parts[: count + 1]) for count in range(len(parts))]
    draw.require(ends[-1] < 2**31)
    offsets = f"torch.tensor({ends}, dtype=torch.int32, device=a.device)"
    each = "[x @ y for x, y in zip({}, {})]".format
    reference = {
        "none": f"a @ {b}",
        "rows": f"torch.cat({each(f'a.split({parts})', b)})",
        "inner": f"torch.stack({each(f'a.split({parts}, 1)', f'{b}.split({parts})')})",
        "columns": f"torch.cat({each('a', f'{b}.split({parts}, 1)')}, 1)",
    }[split]
    # The product with 1 makes the upstream gradient dense, as the kernel requires.
    code = applied("torch._grouped_mm", "a", b, offs=None if split == "none" else offsets) + " * 1"
    return affordable(draw, draw.call(code, reference=reference), 3 * m * n * (k + 50))


GENERATORS = [
    kernel("_int_mm", _int_mm),
    kernel("_scaled_mm", _scaled_mm, weight=3),
    kernel("_grouped_mm", _grouped_mm, weight=2),
]
