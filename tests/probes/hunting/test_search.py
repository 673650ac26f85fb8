"""The hunt's choices, layouts, streams and shrinking, which need no framework."""

import itertools
import math
import random

import numpy as np
import pytest

from gpumatrix.probes.worker.hunting import layouts, room
from gpumatrix.probes.worker.hunting.calls import Generator, matching
from gpumatrix.probes.worker.hunting.cases import Case, Tried
from gpumatrix.probes.worker.hunting.draws import Setting
from gpumatrix.probes.worker.hunting.results import Result
from gpumatrix.probes.worker.hunting.schedule import Schedule
from gpumatrix.probes.worker.hunting.shrinking import shrink
from gpumatrix.probes.worker.hunting.streams import Stream

SETTING = Setting("gpu", layouts.VIEWS)
GIB = 2**30


def toy(draw):
    shape = draw.size("batch"), draw.size("length"), draw.size("width", step=4)
    x = draw.array("x", shape, draw.dtype())
    options = [draw.pick(name, range(5)) for name in "abc"]
    return draw.call(f"f({x}, {options})")


TOY = Generator("toy", toy, "kernel")


def cases(plan, seed, draws):
    stream = Stream(plan, TOY, SETTING, seed)
    return [case for _ in range(draws) for case in stream.next_cases()]


def test_a_seed_fixes_the_calls_and_its_choices_make_each_again():
    first = cases("kernels", 1, 80)
    assert first == cases("kernels", 1, 80) != cases("kernels", 2, 80)
    for case in first:
        call, draw = case.drawn(SETTING)
        assert Case(TOY, draw.taken).drawn(SETTING)[0] == call


@pytest.mark.parametrize("seed", range(3))
def test_every_pair_of_options_is_met(seed):
    chosen = [case.drawn(SETTING)[1].chosen for case in cases("kernels", seed, 400)]
    chosen = [each for each in chosen if each["x.values"] != "non-finite"]  # It has no backward.
    for names in itertools.combinations(["a", "b", "c", "dtype", "backward"], 2):
        options = [{each[name] for each in chosen} for name in names]
        assert {tuple(each[n] for n in names) for each in chosen} == {*itertools.product(*options)}


def test_each_size_is_taken_past_the_limits_of_a_grid_and_of_32_bits():
    long, huge = cases("long kernels", 0, 80), cases("huge kernels", 0, 80)
    for name in "batch", "length", "width":
        assert any(case.choices.get(name, 0) > 65535 for case in long)
        assert any(case.choices.get(name) == "past 2^32 elements" for case in huge)
    assert max(case.drawn(SETTING)[0].elements for case in long) < 5_000_000


def test_no_layout_puts_two_elements_in_one_place_or_one_outside_its_buffer():
    rng = random.Random(0)
    every = {*layouts.VIEWS, *layouts.REVERSED, *layouts.FAR} - {*layouts.BROADCAST}
    for _ in range(100):
        shape = tuple(rng.randint(2, 4) for _ in range(rng.randint(1, 5)))
        for layout in layouts.possible(sorted(every), shape):
            placed = layouts.placement(layout, shape)
            places = placed.offset + np.array(list(np.ndindex(shape))) @ placed.strides
            assert len(set(places)) == math.prod(shape)
            assert 0 <= places.min() <= places.max() == placed.span - 1
            assert places.max() > layouts.FAR.get(layout, 0)
            assert placed != layouts.placement(layouts.DENSE, shape)


def shrunk(share_of, **choices):
    def attempt(case):
        draw = case.drawn(SETTING)[1]
        share = share_of(draw.chosen)
        return Tried(
            Case(TOY, draw.taken), Result("wrong" if share > 1 else "pass", "", share), draw
        )

    noise = {"a": "3", "b": "2", "c": "4", "dtype": "float16", "batch": 33, "width": 64}
    return shrink(attempt, attempt(Case(TOY, noise | choices)), math.inf)


@pytest.mark.parametrize("limit", [5, 1000, 65536, 100_003])
def test_shrinking_finds_the_edge_of_a_fault_and_drops_the_rest(limit):
    found = shrunk(lambda c: 50 * (c["length"] >= limit and c["b"] == "2"), length=262145)
    assert found.failing.case.choices == {"length": limit, "b": "2"}
    assert found.working.case.choices == {"length": limit - 1, "b": "2"}
    assert not found.is_drift


def test_a_fault_at_the_edge_of_a_tile_shrinks_to_the_first_such_edge():
    found = shrunk(lambda c: 50 * (c["length"] % 32 == 1 < c["length"]), length=513)
    assert found.failing.case.trigger == "length=33"


def test_an_error_that_only_grows_with_a_size_is_rounding():
    assert shrunk(lambda c: (c["length"] / 1000) ** 0.5, length=262145).is_drift


@pytest.mark.parametrize("gpu", [1, 4, 8, 16, 24, 80, 140])
@pytest.mark.parametrize("cores", [1, 2, 16, 128])
def test_the_lanes_stay_within_the_gpus_free_memory(cores, gpu):
    lanes, heavy = room.shared_out(cores, 512 * GIB, gpu * GIB)
    assert 1 <= len(lanes) <= cores
    limits = [lane.gpu for lane in lanes + heavy]
    assert 0 < min(limits) <= sum(limits) < gpu * GIB
    if (cores, gpu) == (16, 80):
        assert (len(lanes), heavy[0].gpu > 30 * GIB) == (16, True)


def followed(schedule, cost, turns):
    for _ in range(turns):
        if account := schedule.take(["kernels"]):
            account.stream.next_cases()
            schedule.give_back(account, cost[account.stream.generator.operation])
    return schedule.draws["kernels"]


def test_a_slow_operation_gets_its_share_of_time_and_another_hunt_can_make_the_same_draws():
    generators = [Generator(name, toy, "kernel") for name in ("quick", "slow")]
    first = Schedule(generators, SETTING, 0, 0)
    quick, slow = followed(first, {"quick": 0.005, "slow": 0.5}, 200)
    assert 30 < quick / slow < 70
    second = Schedule(generators, SETTING, 0, 0, first.draws)
    assert followed(second, {"quick": 1, "slow": 0.01}, 500) == [quick, slow]


def test_a_glob_may_leave_out_the_modules_unless_it_matches_as_it_is():
    names = ["cumsum", "masked.cumsum", "nn.functional.softplus", "nn.functional.softsign"]
    assert matching(names, ["cumsum", "softplus"]) == {"cumsum", "nn.functional.softplus"}
    assert matching(names, ["soft*"]) == set(names[2:])
