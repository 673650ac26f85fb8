"""The decisions behind check and bisect."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpumatrix.results.outcome import combine
from gpumatrix.util.errors import BadInput
from gpumatrix.workflows.run.attempt import Ran
from gpumatrix.workflows.upgrade import proposal, report
from gpumatrix.workflows.upgrade.bisect import narrow
from gpumatrix.workflows.upgrade.check import Checked
from gpumatrix.workflows.upgrade.compare import compare
from gpumatrix.workflows.upgrade.culprit import smallest_breaking
from support import CORE, DRIVER, FULL, library, make_record, matrix_of

BROKEN = {"cause": "abi-mismatch", "reason": "It does not import."}
NO_GPU = {"host": {"name": "local"}, "device": "cpu", "loaded": []}
POOL, GRU = {"status": {"pool/a": "wrong"}}, {"status": {"gru/a": "wrong"}}
DEAD, ERROR = {"ran": [], "failure": BROKEN}, {"ran": [], "failure": BROKEN, "basis": "error"}
MIXED = {"loaded": [DRIVER, library("cudnn", "9.19.0"), library("cudnn_ops", "9.14.0")]}


@pytest.mark.parametrize(
    ("before", "after", "answer", "regressions", "fixes", "uncompared"),
    [
        ({}, {}, "safe", [], [], []),
        ({}, POOL, "regression", ["pool/a"], [], []),
        (POOL, {}, "safe", [], ["pool/a"], []),
        (POOL, POOL, "safe", [], [], ["pool/a"]),
        ({}, {"status": {"pool/a": "unsupported"}}, "regression", ["pool/a"], [], []),
        ({}, DEAD, "regression", CORE + FULL, [], []),
        (DEAD, {}, "safe", [], CORE + FULL, []),
        ({}, MIXED, "regression", ["*"], [], []),
        (GRU, GRU, "inconclusive", [], [], ["gru/a"]),
        (DEAD, DEAD, "inconclusive", [], [], []),
        ({}, ERROR, "inconclusive", [], [], []),
        (ERROR, POOL, "inconclusive", [], [], []),
        (NO_GPU, NO_GPU, "inconclusive", [], [], []),
        (NO_GPU, NO_GPU | POOL, "regression", ["pool/a"], [], []),
        (*[NO_GPU | {"asked": {"cuda": "none"}}] * 2, "safe", [], [], []),
    ],
)
def test_compare(before, after, answer, regressions, fixes, uncompared):
    found = compare(combine([make_record(**before)]), combine([make_record(**after)]), CORE + FULL)
    lists = [[d.probe for d in kind] for kind in (found.regressions, found.fixes, found.uncompared)]
    assert [found.answer, *lists] == [answer, regressions, fixes, uncompared]


@given(st.sets(st.sampled_from("abcdefgh"), min_size=1))
def test_the_culprit_is_exactly_what_is_needed(needed):
    assert smallest_breaking("abcdefgh", lambda names: needed <= set(names)) == sorted(needed)


@given(st.integers(2, 60), st.data())
def test_bisection_brackets_the_first_bad_release(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(0, count))) - {0, count - 1}
    good, bad = narrow(count, lambda index: None if index in broken else index >= first_bad)
    assert good < first_bad <= bad
    assert set(range(good + 1, bad)) <= broken


MATRIX = matrix_of("""
    stacks: [{framework: torch, version: 2.9.1, python: 3.12, packages: {numpy: 1.26.4}}]
    hosts: [{name: a100, gpu: A100, driver: 535}, {name: new, gpu: A100, driver: 580.95.05}]
""")


@pytest.mark.parametrize(
    ("ran", "gone"), [(CORE + FULL, {"cufft": ("12.0.0", None)}), (CORE, {})], ids=["same", "fewer"]
)
def test_a_library_is_reported_gone_only_if_the_same_probes_did_without_it(ran, gone):
    cell = MATRIX.cells[0]
    before = make_record(loaded=[DRIVER, library("cudnn", "9.14.0"), library("cufft", "12.0.0")])
    after = make_record(ran, loaded=[DRIVER, library("cudnn", "9.19.0")])
    old, new = combine([before]), combine([after])
    checked = Checked(
        proposal.Pair(cell, cell),
        compare(old, new, CORE),
        before=Ran(cell, old, reused=True),
        after=Ran(cell, new, reused=False),
    )
    (pair,) = report.as_json([checked])["pairs"]
    assert pair["loaded"] == {"cudnn": ("9.14.0", "9.19.0"), **gone}


def changed(*texts):
    cell = MATRIX.cells[0]
    after = proposal.applied(cell, proposal.parse_changes(texts), MATRIX)
    return after, proposal.differences(cell, after)


def test_changes():
    after, names = changed("python=3.13", "torch=v2.11", "NumPy=2", "env.A=b=c")
    assert names == ["version", "python", "numpy", "env"]
    assert (after.stack.base, after.stack.env) == ("python:3.13-slim-bookworm", (("A", "b=c"),))
    assert changed("driver=580")[0].host.name == "new"
    assert changed("image=example.com/train:v8")[1] == ["image"]
    assert changed("version=2.9.1")[0] == MATRIX.cells[0]


@pytest.mark.parametrize(
    ("texts", "complaint"),
    [
        (["cudnn"], "expected AXIS=VALUE"),
        (["host=nwe"], "did you mean 'new'"),
        (["cuda=none", "cudnn=9.19"], "cannot affect a CPU build"),
        (["image=a", "numpy=2"], "tested as it is"),
        (["framework=jax"], "cannot be changed"),
    ],
)
def test_bad_changes(texts, complaint):
    with pytest.raises(BadInput, match=complaint):
        changed(*texts)


def test_the_rules_answer_at_once_with_the_nearest_stack(project):
    project.write("""
        wheelhouse: nothing-is-fetched
        stacks: [{framework: torch, version: 2.9.1, python: 3.12}]
        hosts: [{name: a100, gpu: A100, driver: 535}, {name: v100, gpu: V100, driver: 580}]
    """)
    summary = project.folder / "summary.md"
    project.env["GITHUB_STEP_SUMMARY"] = str(summary)
    report = project.json("check", "--to=version=2.11", "--to=python=3.13", code=1)
    assert [found["cause"] for found in report["regressions"]] == [
        "driver-too-old",
        "arch-unsupported",
    ]
    assert report["hosts"] == [{"name": n, "verdict": "regression"} for n in ("a100", "v100")]
    assert report["culprit"] == ["version"]
    nearest = {"version": "2.11", "python": "3.13", "cuda": "12.6", "cudnn": "default"}
    assert [pair["nearest"] for pair in report["pairs"]] == [nearest] * 2
    assert "**It forced:** CUDA 12.8 → 13.0" in summary.read_text()
