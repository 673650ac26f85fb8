"""How a cell's probes are shared among workers."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpumatrix.config.hosts import KubernetesEntry, SlurmEntry
from gpumatrix.hosts.base import share_of
from gpumatrix.hosts.kubernetes.job import cores_and_memory
from gpumatrix.hosts.slurm.job import memory_of
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.terms import Device, Tier
from gpumatrix.probes import suite
from gpumatrix.probes.model import GIB
from gpumatrix.probing.job import Job
from gpumatrix.probing.lanes import Room

H200 = Gpu("0", "GPU-0", "NVIDIA H200", "580.178.04", "9.0", 140 * GIB)
AMPLE = Room([H200], 16, 128 * GIB)
FULL = [probe for probe in suite.all_probes() if probe.tier != Tier.STRESS]


@given(
    st.lists(st.sampled_from(FULL), unique=True, max_size=80),
    st.sampled_from(["torch", "jax", "onnxruntime"]),
    st.booleans(),
)
def test_each_probe_goes_to_one_worker_and_keeps_its_order(probes, framework, isolate):
    shares = AMPLE.shares(Job(framework, Device.GPU, probes, isolate))
    places = [[probes.index(probe) for probe in share] for share in shares]
    assert sorted(place for share in places for place in share) == list(range(len(probes)))
    assert all(share and share == sorted(share) for share in places)


def test_probes_with_kernels_in_common_share_a_worker():
    shares = AMPLE.shares(Job("jax", Device.GPU, FULL))
    lane_of = {probe.id: lane for lane, share in enumerate(shares) for probe in share}
    assert lane_of["attention/basic-float32"] == lane_of["attention/causal-float32"]
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_where_nothing_is_tuned_each_family_is_spread_over_the_workers():
    assert AMPLE.shares(Job("cudnn", Device.GPU, FULL)) == [FULL[lane::4] for lane in range(4)]


@pytest.mark.parametrize(
    ("room", "workers", "has_spare"),
    [
        (AMPLE, 16, True),
        (replace(AMPLE, gpus=[replace(H200, memory=24 * GIB)]), 6, False),
        (replace(AMPLE, gpus=[replace(H200, exclusive=True)]), 1, False),
        (replace(AMPLE, gpus=[replace(H200, memory=0)]), 1, False),
        (replace(AMPLE, memory=16 * GIB), 8, False),
        (share_of(Room([H200] * 8, 96, 1024 * GIB), [H200]), 12, True),
        (share_of(Room([], 16, 12 * GIB), []), 3, False),
        (Room([H200], *cores_and_memory(KubernetesEntry())), 2, True),
        (Room([H200], *cores_and_memory(KubernetesEntry(cpu="500m"))), 1, False),
        (Room([H200], *cores_and_memory(KubernetesEntry(cpu="32", memory="8G"))), 3, False),
        (Room([H200], 32, memory_of(SlurmEntry())), 8, False),
        (Room([H200], 32, memory_of(SlurmEntry(mem="8192"))), 4, False),
        (Room([H200], 32, memory_of(SlurmEntry(mem="0"))), 16, True),
    ],
)
def test_no_more_run_at_once_than_the_cell_has_room_for(room, workers, has_spare):
    job = Job("jax", Device.GPU, FULL)
    assert len(room.shares(job)) == workers
    assert room.has_spare(job, 1) == has_spare


def test_nothing_runs_beside_a_stress_probe():
    assert not AMPLE.has_spare(Job("torch", Device.GPU, suite.all_probes()), 1)
