"""How a cell's probes are shared among workers."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpumatrix.model.gpu import Gpu
from gpumatrix.model.terms import Device, Tier
from gpumatrix.probes import suite
from gpumatrix.probes.model import GIB
from gpumatrix.probing import lanes
from gpumatrix.probing.job import Job

H200 = Gpu("0", "GPU-0", "NVIDIA H200", "580.178.04", "9.0", 140 * GIB)
FULL = [probe for probe in suite.all_probes() if probe.tier != Tier.STRESS]


@pytest.fixture(autouse=True, scope="module")
def sixteen_cores():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lanes, "cores", lambda: 16)
        yield


@given(
    st.lists(st.sampled_from(FULL), unique=True, max_size=80),
    st.sampled_from(["torch", "jax", "onnxruntime"]),
    st.booleans(),
)
def test_each_probe_goes_to_one_worker_and_keeps_its_order(probes, framework, isolate):
    shares = lanes.shares(Job(framework, Device.GPU, probes, isolate), [H200])
    places = [[probes.index(probe) for probe in share] for share in shares]
    assert sorted(place for share in places for place in share) == list(range(len(probes)))
    assert all(share and share == sorted(share) for share in places)


def test_probes_with_kernels_in_common_share_a_worker():
    shares = lanes.shares(Job("jax", Device.GPU, FULL), [H200])
    lane_of = {probe.id: lane for lane, share in enumerate(shares) for probe in share}
    assert lane_of["attention/basic-float32"] == lane_of["attention/causal-float32"]
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize(
    ("gpu", "workers", "has_spare"),
    [
        (H200, 16, True),
        (replace(H200, memory=24 * GIB), 6, False),
        (replace(H200, exclusive=True), 1, False),
        (replace(H200, memory=0), 1, False),
    ],
)
def test_the_gpu_limits_what_runs_at_once(gpu, workers, has_spare):
    job = Job("jax", Device.GPU, FULL)
    assert len(lanes.shares(job, [gpu])) == workers
    assert lanes.has_spare(job, [gpu], 1) == has_spare


def test_nothing_runs_beside_a_stress_probe():
    assert not lanes.has_spare(Job("torch", Device.GPU, suite.all_probes()), [H200], 1)
