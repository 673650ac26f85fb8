"""What records say of known faults: in outcomes, tables, comparisons and the site."""

import pytest

from gpumatrix.probes.faults import catalogue, reproducers
from gpumatrix.reports import data, summary, table
from gpumatrix.results.outcome import combine
from gpumatrix.results.store import Store
from gpumatrix.workflows.upgrade.compare import compare
from support import CORE, DRIVER, FULL, library, make_record

POOL, PAD = "torch-average-pool-channels-last", "torch-reflection-pad-large-batch"
BROKEN = {"cause": "abi-mismatch", "reason": "It does not import."}


def tried(name, present, **fields):
    status = {True: "wrong", False: "pass", None: "skipped"}[present]
    key = reproducers()[f"fault/{name}"].key
    return {"id": f"fault/{name}", "key": key, "present": present, "status": status} | fields


def shown(*records):
    return {each["id"]: each["present"] for each in data.cell_json(combine(records))["faults"]}


def test_faults_show_beside_a_verdict_that_they_do_not_move():
    outcome = combine([make_record(faults=[tried(POOL, True), tried(PAD, True)])])
    assert "✓ pass (full), 2 known faults" in table.document(summary.summaries([outcome]))
    unfound = combine([make_record(faults=[tried(POOL, False), tried(PAD, None)])])
    assert "known fault" not in table.document(summary.summaries([unfound]))


def test_each_faults_newest_result_in_the_same_environment_counts():
    old = make_record(faults=[tried(POOL, True), tried(PAD, True)])
    assert shown(make_record((), 1, faults=[tried(PAD, False)]), old) == {POOL: True, PAD: False}
    assert shown(make_record(minute=1, environment="relocked"), old) == {}
    assert shown(make_record(minute=2), make_record((), 1, failure=BROKEN), old) == {}


def test_a_fault_that_has_changed_or_gone_is_not_claimed_and_stales_nothing():
    gone = tried(POOL, True) | {"id": "fault/torch-withdrawn"}
    record = make_record(faults=[tried(POOL, True, key="older"), gone])
    assert shown(record) == {}
    (cell,) = summary.summaries([combine([record])])
    assert (cell.verdict, cell.stale) == ("pass", "")


def test_a_stack_that_loaded_the_wrong_libraries_claims_nothing():
    mixed = [DRIVER, library("cudnn", "9.19.0"), library("cudnn_ops", "9.14.0")]
    assert shown(make_record(faults=[tried(POOL, False)], loaded=mixed)) == {}


@pytest.mark.parametrize(
    ("before", "after", "answer", "alone", "listed"),
    [
        (False, True, "regression", "regression", "regressions"),
        (True, False, "safe", "safe", "fixes"),
        (True, True, "safe", "safe", None),
        (False, False, "safe", "safe", None),
        (None, True, "safe", "inconclusive", "uncompared"),
        (True, None, "safe", "inconclusive", "uncompared"),
        (False, None, "safe", "inconclusive", "uncompared"),
        (None, None, "safe", "inconclusive", None),
    ],
)
def test_only_a_fault_that_was_absent_and_is_present_regresses(
    before, after, answer, alone, listed
):
    sides = [combine([make_record(faults=[tried(POOL, side)])]) for side in (before, after)]
    found = compare(*sides, {*CORE, *FULL, f"fault/{POOL}"})
    kinds = [kind for kind in ("regressions", "fixes", "uncompared") if getattr(found, kind)]
    assert (found.answer, kinds) == (answer, [listed] if listed else [])
    assert compare(*sides, {f"fault/{POOL}"}).answer == alone
    assert compare(*sides, {*CORE, *FULL}).answer == "safe"


def test_the_list_has_measured_stacks_alone(project):
    assert [(f["present"], f["absent"]) for f in project.json("faults")["faults"]] == [
        ([], [])
    ] * len(catalogue())
    store = Store(project.folder / "results", print)
    for cell, present in {"a": True, "b": False, "c": None}.items():
        store.add(make_record(cell=cell, faults=[tried(POOL, present)]))
    store.add(make_record(cell="older"))
    (entry,) = (f for f in project.json("faults")["faults"] if f["id"] == POOL)
    stacks = [[each["id"] for each in entry[state]] for state in ("present", "absent", "unknown")]
    assert stacks == [["a"], ["b"], ["c"]]
    assert entry["operations"] == ["nn.functional.avg_pool2d", "nn.functional.avg_pool1d"]
    text = project.run("faults", "--only=id=a").stdout
    assert "Present in  torch 2.11.0, CUDA 13.0, cuDNN 9.19.0.56 on H100 with driver 580" in text
    assert "Absent in" not in text
    assert "no such folder" in project.run("faults", "--results=typo", code=2).stderr


def test_a_cells_page_lists_them_and_keeps_their_text_as_text(project):
    faults = [tried(POOL, True), tried(PAD, None, reason="<img src=x>")]
    Store(project.folder / "results", print).add(make_record(faults=faults))
    (cell,) = project.json("publish")["cells"]
    page = (project.folder / "site" / cell["page"]).read_text()
    assert "1 known fault<" in page
    assert "1 known fault<" in (project.folder / "site/index.html").read_text()
    assert catalogue()[POOL].workaround in page
    assert "&lt;img src=x&gt;" in page
