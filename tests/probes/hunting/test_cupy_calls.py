"""CuPy's generated calls, with NumPy in its place."""

import contextlib
import random
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gpumatrix.probes.worker.hunting import experiments, layouts
from gpumatrix.probes.worker.hunting.calls import Call, Input
from gpumatrix.probes.worker.hunting.cupy import CupyDialect
from gpumatrix.probes.worker.hunting.draws import Explorer, Pairs, Setting, Unfit
from gpumatrix.probes.worker.hunting.streams import Turn

DIALECT = CupyDialect("gpu")
GENERATORS = DIALECT.generators([])


def sample(generator, count):
    explorer = Explorer(random.Random(generator.operation), Pairs())
    turn, calls = Turn(generator, Setting("gpu", DIALECT.layouts), explorer), []
    for _ in range(20 * count):
        with contextlib.suppress(Unfit):
            calls.append(turn.fitted(turn.explored()[0], 3000).drawn(turn.setting)[0])
        if len(calls) == count:
            break
    return calls


def run(*sources):
    names = {}
    exec("\n".join(sources), names)
    return names


@pytest.fixture(autouse=True)
def numpy_as_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", np)


def test_there_are_hundreds_of_operations_of_every_kind():
    assert len({each.operation for each in GENERATORS}) >= 300
    assert {each.kind for each in GENERATORS} == {"table", "kernel", "program"}


@pytest.mark.filterwarnings("ignore")
def test_numpy_answers_nearly_every_call():
    answered, errors = Counter(), []
    generators = [each for each in GENERATORS if not each.operation.startswith("scipy.")]
    for generator in generators:
        for call in sample(generator, 3):
            experiment = experiments.of_call(DIALECT, call)
            try:
                run(experiment.definitions, experiment.want)
                answered[generator] += 1
            except (TypeError, ValueError, OverflowError) as error:
                errors.append(f"{generator.operation}: {error}")
    assert [each.operation for each in generators if not answered[each]] == []
    assert len(errors) < 0.03 * answered.total(), errors


def test_only_the_reference_needs_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    call = Call((Input("x", (3,), "float32", "normal"),), "cupyx.scipy.special.erf(x)")
    names = run(experiments.function("reference", call, DIALECT.reference(call)))
    with pytest.raises(ImportError):
        names["reference"](np.zeros(3))
    by_layout = experiments.of_layout(DIALECT, call).definitions
    assert "import cupyx.scipy.special" in by_layout
    assert "import scipy" not in by_layout


@pytest.mark.parametrize("layout", DIALECT.layouts)
def test_a_layout_keeps_the_values_and_moves_them(layout):
    call = Call((Input("x", (2, 3, 4, 5), "int16", "integers(1, 99)", layout),), "x")
    experiment = experiments.of_call(DIALECT, call)
    names = run(experiment.definitions, experiment.got)
    got = names["got"]
    np.testing.assert_array_equal(got, names["x"], strict=True)
    if layout in layouts.BROADCAST:
        assert got.strides[layouts.BROADCAST[layout]] == 0
    else:
        assert got.strides == tuple(2 * n for n in layouts.placement(layout, got.shape).strides)


@pytest.mark.parametrize("rows", [50, 2**23])
@pytest.mark.parametrize("layout", ["dense", "transposed", "reversed-first"])
def test_a_stretched_input_is_zeros_that_end_in_the_small_one(layout, rows):
    x = Input("x", (4, 3), "uint8", "integers(1, 99)", layout)
    large = Call((replace(x, shape=(rows, 3)),), "x")
    experiment = experiments.of_slice(DIALECT, Call((x,), "x"), large, [0], None)
    names = run(experiment.definitions, experiment.got)
    assert names["got"].shape == (rows, 3)
    np.testing.assert_array_equal(names["got"][-4:], names["x"])
    assert not names["got"][:-4].any()


def test_every_script_is_short():
    mismatch = experiments.Mismatch(0, "float64", 1e-6, 1, 1e308)
    for generator in GENERATORS:
        for call in sample(generator, 100 if generator.kind == "program" else 2):
            script = experiments.script(DIALECT, experiments.of_call(DIALECT, call), mismatch, "")
            assert script.count("\n") <= experiments.LONGEST_SCRIPT, script
