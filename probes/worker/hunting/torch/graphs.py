"""Programs that are captured in CUDA graphs, and replayed on other values than they saw."""

from __future__ import annotations

from ..calls import Call, Generator
from ..draws import Draw
from .programs import SMOOTH, chain

_REPLAYED = """
def replayed(f):
    def run(x):
        slot, graph, side = torch.ones_like(x), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            f(slot)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            y = f(slot)
        for values in (-x, x):
            slot.copy_(values)
            graph.replay()
        return y.clone()
    return run
"""
_MODELS = {
    "linear": "torch.nn.Linear({0}, {0})",
    "two-layers": "torch.nn.Linear({0}, 24), torch.nn.GELU(), torch.nn.Linear(24, {0})",
    "normalised": "torch.nn.Linear({0}, 24), torch.nn.LayerNorm(24), torch.nn.Linear(24, {0})",
    "convolution": "torch.nn.Unflatten(1, (1, {0})), torch.nn.Conv1d(1, 4, 3, padding=1)",
}
_BETWEEN_STEPS = {
    "cleared": "model.zero_grad()",
    "zeroed": "model.zero_grad(set_to_none=False)",
    "accumulated": "pass",
    "descended": "torch.optim.SGD(model.parameters(), 0.01).step(); model.zero_grad()",
}


def _captured(draw: Draw) -> Call:
    shape = draw.size("rows", 1025, plain=8), draw.size("width", 1025, plain=8)
    draw.array("x", shape, draw.dtype(), "normal")
    lines = ["h = x", *chain(draw, SMOOTH, 4), "return h * 2"]
    details = {"setup": _REPLAYED, "wrapped": "replayed(call)", "oracle": "eager"}
    return draw.call("\n".join(lines), False, **details)


def _trained(draw: Draw) -> Call:
    """A few steps of training, whose last output and gradients are compared."""
    width = draw.size("width", plain=8)
    shape = draw.pick("steps", (1, 2, 3)), draw.size("batch", plain=4), width
    draw.array("x", shape, draw.dtype(("float32", "float64")), "normal + 1", views=False)
    code = f"""
        torch.manual_seed(0)
        model = torch.nn.Sequential({draw.pick("model", _MODELS).format(width)}).to(x)
        forward = FORWARD
        for batch in x:
            {draw.pick("gradients", _BETWEEN_STEPS)}
            y = forward(batch)
            y.square().mean().backward()
        return [y.clone(), *(each.grad.clone() for each in model.parameters())]
    """
    graphed = "torch.cuda.make_graphed_callables(model, (torch.ones_like(x[0]),))"
    tested, eager = (code.replace("FORWARD", forward) for forward in (graphed, "model"))
    return draw.call(tested, False, reference=eager, oracle="eager")


GENERATORS = [
    Generator("cuda.graph", _captured, "program"),
    Generator("cuda.make_graphed_callables", _trained, "program"),
]
