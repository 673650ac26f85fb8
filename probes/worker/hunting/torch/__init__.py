"""PyTorch's source text."""

from __future__ import annotations

import re
from typing import Any, Sequence

from .. import dtypes, layouts
from ..calls import Call, Generator, Input, Shape
from ..dialect import Dialect, first_row, operand
from . import graphs, kernels, programs, sampled

_PLACE = """\
def place(x, shape, strides, offset, span):
    view = torch.zeros(span, dtype=x.dtype, device="{device}").as_strided(shape, strides, offset)
    view[tuple(slice(-n, None) for n in x.shape)] = x
    return view"""
_WITH_GRADIENTS = """\
def with_gradients(f, *inputs):
    outputs = torch.utils._pytree.tree_flatten(f(*inputs))[0]
    ys, xs = ([t for t in some if t.requires_grad] for some in (outputs, inputs))
    dys = [{upstream} for y in ys]
    return [*outputs, *torch.autograd.grad(ys, xs, dys, allow_unused=True)]"""
_UPSTREAM = {
    # Values that every dtype holds exactly. A new generator always has the same seed.
    "random": "(torch.randint(-8, 9, y.shape, generator=torch.Generator()) / 8).to(y)",
    "ones": "y.new_ones(()).expand(y.shape)",
    "output": "y.detach().cos()",
}


def _applied(call: Call, function: str, arguments: Sequence[str]) -> str:
    if not call.backward:
        return f"{function}({', '.join(arguments)})"
    marks = [".requires_grad_()" if each.gradient else "" for each in call.inputs]
    return f"with_gradients({', '.join([function, *map(str.__add__, arguments, marks)])})"


class TorchDialect(Dialect):
    layouts = layouts.VIEWS
    host_library = "torch"
    variables = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}  # noqa: RUF012
    surveys = True
    compiler_warm_up = 10

    def generators(self, survey: Sequence[Any]) -> list[Generator]:
        written = [*kernels.GENERATORS, *programs.GENERATORS]
        return [*map(sampled.generator, survey), *written, *graphs.GENERATORS * self.on_gpu]

    def preamble(self, call: Call, body: str) -> str:
        lines = ["import torch", *["import torch.nn.functional as F"] * ("F." in body)]
        lines.append("torch.default_generator.manual_seed(0)")
        if self.on_gpu and any(word in body.lower() for word in ("conv", "rnn", "lstm", "gru")):
            lines.append("torch.backends.cudnn.allow_tf32 = False")
        if "place(" in body:
            lines.append(_PLACE.format(device="cuda" if self.on_gpu else "cpu"))
        if call.backward:
            lines.append(_WITH_GRADIENTS.format(upstream=_UPSTREAM[call.backward]))
        return "\n".join(lines)

    def word(self, word: str, each: Input, arguments: str) -> str:
        kind = f", dtype=torch.{each.dtype}" if each.dtype in (*dtypes.COMPLEX, "float64") else ""
        return {
            "normal": f"torch.randn({each.shape}{kind})",
            "uniform": f"torch.rand({each.shape})",
            "integers": f"torch.randint({arguments}, {each.shape})",
            "ramp": f"torch.arange({each.elements}).view({each.shape})",
            "shuffled": f"torch.randperm({each.elements}).view({each.shape})",
        }[word]

    def cast(self, values: str, each: Input) -> str:
        if values.startswith("["):
            return f"torch.tensor({values}, dtype=torch.{each.dtype}).view({each.shape})"
        if re.fullmatch(r"torch\.randn?\([^a-z]*\)", values) and each.dtype == "float32":
            return values
        dense = "" if values.startswith(("torch.rand", "torch.where")) else ".contiguous()"
        return f"{operand(values)}.to(torch.{each.dtype}){dense}"

    def _moved(self, master: str) -> str:
        return f"{master}.cuda()" if self.on_gpu else f"{master}.clone()"

    def _placed(self, each: Input, shape: Shape) -> str:
        if each.layout in layouts.BROADCAST and shape == each.shape:
            return f"{self._moved(first_row(each))}.expand({shape})"
        if each.layout == layouts.DENSE and shape == each.shape:
            return self._moved(each.name)
        strides, offset, span = layouts.placement(each.layout, shape)
        return f"place({each}, {shape}, {strides}, {offset}, {span})"

    def tested(self, call: Call, whole: Sequence[Shape] = (), function: str = "") -> str:
        shapes = whole or [each.shape for each in call.inputs]
        arguments = [self._placed(each, shape) for each, shape in zip(call.inputs, shapes)]
        return f"got = {_applied(call, function or call.wrapped, arguments)}"

    def expected(self, call: Call, function: str, wide: bool) -> str:
        def argument(each: Input) -> str:
            dtype = dtypes.widest(each.dtype) if wide else each.dtype
            # A program is too large for the CPU, and eager mode has kernels of its own.
            master = f"{each}.cuda()" if self.on_gpu and call.oracle == "eager" else each.name
            if dtype == each.dtype:
                return master if master != each.name else f"{each}.clone()"
            return f"{master}.{'double' if dtype == 'float64' else 'cdouble'}()"

        return f"want = {_applied(call, function, list(map(argument, call.inputs)))}"

    def on_host(self, output: str, dtype: str) -> str:
        return f'torch.as_tensor({output}).detach().to("cpu", torch.{dtype})'

    def wait(self) -> str:
        return "torch.cuda.synchronize()" if self.on_gpu else ""


DIALECT = TorchDialect
