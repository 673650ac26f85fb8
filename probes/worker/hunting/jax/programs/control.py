"""Steps with loops, branches and maps. Their bodies only move and add."""

from __future__ import annotations

from .chains import Step

_ROW = "lax.dynamic_index_in_dim({source:c|x}, i {offset:+ 0|+ 1|* 2|- 2}, {axis})"
_COPY = "lax.dynamic_update_index_in_dim(c, " + _ROW + " + 1, i {to:+ 1|+ 0|* 3|- 1}, {axis})"
_SCAN = "reverse={reverse:False|True}, unroll={unroll:1|2|3}"

STEPS: dict[str, Step] = {
    "scan": "lax.scan(lambda c, r: ({carried:c + r|r|r - c}, {kept:c|c + r}), x[0], x, "
    + _SCAN
    + ")[1]",
    "carry": "lax.scan(lambda c, i: (jnp.roll(c, i, {axis}) + {y}, None), x, "
    "jnp.arange({trips:3|1|4|9}), " + _SCAN + ")[0]",
    "swap": "lax.fori_loop(0, {trips:3|1|2|8}, lambda i, c: (c[1], c[0] + c[1]), (x, {y}))"
    "[{which:0|1}]",
    "copy": "lax.fori_loop({first:0|1}, {trips:3|1|2|9}, lambda i, c: " + _COPY + ", x)",
    "fill": "lax.fori_loop({first:0|1}, {length} {trips:+ 0|- 1|+ 2}, lambda i, c: "
    "lax.dynamic_update_index_in_dim(c, lax.dynamic_index_in_dim(x, i, {axis}), "
    "{to:i|i + 1|i // 2}, {axis}), jnp.{initial:zeros|ones}_like(x))",
    # The two below have no gradient, since their trips are not known in advance.
    "traced-copy": "{kink}lax.fori_loop(0, {small}, lambda i, c: " + _COPY + ", x)",
    "while": "{kink}lax.while_loop(lambda s: s[0] {until:< 7|<= 7|< 0|* 2 < 9}, "
    "lambda s: (s[0] + {stride:1|2|3}, jnp.flip(s[1], {axis}) + s[0].astype(x.dtype)), "
    "(jnp.int32({small}), x))[1]",
    "cond": "lax.cond({small} > 1, lambda c: {then:c + 1|c|jnp.flip(c)}, "
    "lambda c: {otherwise:c * 2|c|jnp.zeros_like(c)}, x)",
    "switch": "lax.switch({small} - 1, [lambda c: c, jnp.flip, lambda c: c + {y}], x)",
    "mapped-cond": "jax.vmap(lambda r, p: lax.cond(p, jnp.flip, lambda r: r + 1, r))"
    "(x, jnp.arange(len(x)) % 3 < {small})",
    "mapped-roll": "jax.vmap(jnp.roll)(x, jnp.arange(len(x)) - {small})",
    "mapped-update": "jax.vmap(lambda r, i: lax.dynamic_update_index_in_dim(r, r[0] + 1, i, 0))"
    "(x, jnp.arange(len(x)) - {small})",
    "map": "lax.map(lambda r: jnp.flip(r) + r, x, batch_size={batch:None|2|5})",
    "checkpoint": "jax.checkpoint(lambda c: jnp.flip(c, {axis}) + c)(x)",
    "barrier": "{kink}lax.optimization_barrier(x)",
}
