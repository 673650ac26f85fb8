"""Steps of floating-point arithmetic. Each is continuous, and keeps the values near 1 in size."""

from __future__ import annotations

from .chains import Chain, Step

_KEPT = "{axis}, keepdims=True"


def _cast(chain: Chain) -> str:
    through = chain.pick("through", ("float32", "bfloat16", "float16"))
    if chain.precision != "bfloat16" and (through != "float32" or not chain.precision):
        chain.precision = through
    return f'jnp.tanh(x.astype("{through}")).astype(x.dtype)'


def _reduce(chain: Chain) -> str:
    axis, length = chain.axis(), chain.length()
    chain.shape = [*chain.shape[:axis], *chain.shape[axis + 1 :]] or [1]
    return f"(x.sum({axis}) * {length**-0.5:.3g}).reshape({chain.shape})"


def _product(text: str) -> Step:
    """`$` stands for the arguments that set the precision."""

    def step(chain: Chain) -> str:
        is_default = chain.pick("precision", ("highest", "default")) == "default"
        if is_default and chain.precision in ("", "float32"):
            chain.precision = "float16"  # As many bits as TF32 has.
        return text.replace("$", ", precision='default'" * is_default)

    return step


_POINTWISE: dict[str, Step] = {
    "activation": "{function:jnp.tanh|jax.nn.gelu|jax.nn.sigmoid|jax.nn.silu}(x)",
    "relu": "{kink}{function:jax.nn.relu|jax.nn.relu6|jnp.abs|jax.nn.leaky_relu}(x)",
    "scale": "x {by:* 0.5|/ 3|* -1.5|+ 1}",
    "residual": "x {combined:+|*|-} {y}",
    "cast": _cast,
    "softmax": "jax.nn.softmax(x, {axis})",
}
REDUCING: dict[str, Step] = {
    **_POINTWISE,
    "algebra": "{identity:jnp.log(jnp.exp(jnp.tanh(x)) + 1)|jnp.sqrt(x * x + 1)|x / (x * x + 1)"
    "|(x * x + 1) ** -0.5|jnp.exp(-x * x) * jnp.exp(jnp.tanh(x))}",
    "where": "jnp.where({y} > 0, x, {otherwise:0|-x|1})",
    "centre": "x - x.mean(" + _KEPT + ")",
    "normalise": "x * lax.rsqrt((x * x).mean(" + _KEPT + ") + 0.1)",
    "extreme": "{kink}x - x.{end:max|min}(" + _KEPT + ")",
    "reduce": _reduce,
    "broadcast": "x * {y}.mean(" + _KEPT + ") + x",
    "cumsum": "jnp.cumsum(x, {axis}) * {length} ** -0.5",
    "window": "x + jnp.roll(x, {shift}, {axis})",
}
MULTIPLYING: dict[str, Step] = {
    **_POINTWISE,
    "matmul": _product("jnp.matmul(x, {right:w|w.T|w[::-1]}$)"),
    "transposed": _product("jnp.matmul(w, x.mT$).mT"),
    "siblings": _product("jnp.matmul(x, w$) {combined:+|*} jnp.matmul({left:x|y}, w.T$)"),
    "gram": _product("jnp.matmul(y, jnp.matmul(y.mT, x$) / x.shape[-2]$) * x.shape[-1] ** -0.5"),
    "sliced": _product("jnp.matmul(x[..., {part:1:|::2|:3}], w[{part:1:}]$)"),
    "joined": _product(
        "jnp.matmul(x, jnp.concatenate([w, w.T], 1)$)[..., {half:::2|1:w.shape[0] + 1}]"
    ),
    "dynamic": _product(
        "jnp.matmul(x, lax.dynamic_index_in_dim(jnp.stack([w, w.T]), {small}, 0, False)$)"
    ),
    "quantised": _product("jnp.matmul(x, (w > 0).astype('int8').astype(x.dtype) - 0.5$) / 8"),
    "bias": "x + {bias:w[0]|y[..., :1]|w[0, 0]}",
}
