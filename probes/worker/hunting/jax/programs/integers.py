"""Steps of integer arithmetic. Each keeps its dtype, in which it wraps around, and is exact."""

from __future__ import annotations

from .chains import Chain, Step

_ODD = "(({y} & 30) + 1)"  # A divisor that is never 0 or -1.


def _constant(chain: Chain) -> str:
    half = 2 ** (chain.bits() - 1)
    options = {str(number): number for number in (3, 2, 7, 8, 10, 64)}
    options.update(large=half // 2 + 1, largest=half - 1)
    if chain.dtype.startswith("u"):
        options["top-bit"] = half
    else:
        options.update({"-3": -3, "-4": -4, "least": -half})
    return f"np.{chain.dtype}({chain.pick('constant operand', options)})"


def _operand(chain: Chain) -> str:
    """It is never 0 or -1."""
    kind = chain.pick("operand", ("constant", "array", "traced"), 0.3)
    if kind == "constant":
        return _constant(chain)
    return _ODD if kind == "array" else "jnp.asarray({small} + 1).astype(x.dtype)"


def _with_operand(template: str) -> Step:
    return lambda chain: template.replace("$", _operand(chain))


def _shift(chain: Chain) -> str:
    bits = chain.bits()
    amounts = {str(n): f"np.{chain.dtype}({n})" for n in (1, 3, bits // 2, bits - 1)}
    amount = chain.pick("by", {**amounts, "array": f"{{y}} & {bits - 1}"})
    return f"lax.shift_{{direction:left|right_logical|right_arithmetic}}(x, {amount})"


ARITHMETIC: dict[str, Step] = {
    "add": _with_operand("x {sign:+|-} $"),
    "multiply": _with_operand("x * $"),
    "divide": _with_operand("{rounding:lax.div|jnp.floor_divide}(x, $)"),
    "remainder": _with_operand("{sign:lax.rem|jnp.remainder}(x, $)"),
    "shift": _shift,
    "bitwise": _with_operand("jnp.bitwise_{gate:and|or|xor}(x, $)"),
    "negate": "{function:jnp.negative|jnp.abs|jnp.invert}(x)",
    "iota": "{combined:x +|x *|x ^|jnp.zeros_like(x) +} ({iota} * {step:1|3|-1|65537}"
    " + {offset:0|5|-9}).astype(x.dtype)",
    "clamp": _with_operand("jnp.{bound:maximum|minimum}(x, $)"),
    "compare": _with_operand("jnp.where(x {compared:<|>=|==|>|<=} $, {y}, x)"),
    "narrow": "x.astype({through:'int8'|'uint8'|'int16'|'uint16'|'int32'|'uint32'})"
    ".astype(x.dtype)",
    "count": "x + lax.{counted:population_count|clz}(x)",
    "power": "x ** {power:2|3}",
}
# Whole numbers below 64, which every floating-point dtype holds, and adds, exactly.
_AS_FLOAT = "(x & 63).astype({float:'float32'|'float16'|'bfloat16'})"
_KEPT = "{axis}, keepdims=True"
SELECTING: dict[str, Step] = {
    "select": "jnp.where(x {compared:<|>=|==|!=} {y}, {chosen:x, x + 1|x * 2, 5|1, x})",
    "predicates": "x + jnp.logical_{gate:and|or|xor}(x > 3, {negated:|~}(x < {y})).astype(x.dtype)",
    "through-bool": "x - x.astype(bool).astype(x.dtype)",
    "through-float": "jnp.{rounding:floor|ceil|rint|trunc}(" + _AS_FLOAT + " * {factor:0.5|0.25|2})"
    ".astype(x.dtype)",
    "float-compare": "jnp.where(" + _AS_FLOAT + " {compared:<|>=|==} {bound:31|0|7.5}, x, {y})",
    "narrow": ARITHMETIC["narrow"],
    "clip": "jnp.clip(x, {low:3|0|50}, {high:60|100})",
    "sum": "x {combined:+|^} x.sum({axis}, x.dtype, keepdims=True)",
    "extreme": "x - x.{end:max|min}(" + _KEPT + ")",
    "position": "x + x.{end:argmax|argmin}(" + _KEPT + ").astype(x.dtype)",
    "any": "jnp.where((x > {bound:90|0}).{gate:any|all}(" + _KEPT + "), x, {y})",
    "scan": "lax.{scan:cumsum|cummax|cummin}(x, {axis}, {reverse:False|True})",
    "sort": "jnp.sort(x, {axis}, descending={descending:False|True})",
    "argsort": "jnp.take_along_axis({y}, jnp.argsort(x, {axis}), {axis})",
    "lookup": "jnp.take_along_axis({y}, (x & 127).astype('int32') - 3, {axis}, mode='clip')",
    "triangle": "jnp.where({iota} <= lax.broadcasted_iota('int32', x.shape, 0), x, 0)",
}
