import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpumatrix.model.record import newest_first
from gpumatrix.model.terms import Status
from gpumatrix.reports.words import remarks
from gpumatrix.results import libraries
from gpumatrix.results.outcome import combine, outcomes
from gpumatrix.results.store import Store
from support import CORE, DRIVER, FULL, ROOT, library, make_record

BROKEN = {"cause": "no-device", "reason": "It does not start."}
NO_GPU = {"host": {"name": "local"}, "device": "cpu", "loaded": []}


def judged(*records):
    outcome = combine(sorted(records, key=newest_first))
    return outcome.verdict, outcome.tier, outcome.finding.cause


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (make_record(), ("pass", "full", "none")),
        (make_record(CORE), ("pass", "core", "none")),
        (make_record(status={"gru/a": "unsupported"}), ("pass", "full", "none")),
        (make_record(status={"pool/a": "wrong"}), ("partial", "full", "wrong-result")),
        (make_record(status={"gru/a": "wrong"}), ("fail", "full", "wrong-result")),
        (make_record(CORE[:3]), ("untested", None, "none")),
        (make_record(["gru/a"], status={"gru/a": "wrong"}), ("fail", None, "wrong-result")),
        (make_record(status={"matmul/a": "skipped"}), ("untested", "full", "none")),
        (make_record([], failure=BROKEN), ("fail", None, "no-device")),
        (make_record(loaded=[]), ("fail", "full", "no-device")),
        (make_record(**NO_GPU), ("cpu-only", "full", "none")),
        (make_record(status={"pool/a": "wrong"}, **NO_GPU), ("partial", "full", "wrong-result")),
    ],
)
def test_verdicts(record, expected):
    assert judged(record) == expected


@given(st.dictionaries(st.sampled_from(CORE + FULL), st.sampled_from(Status)), st.booleans())
def test_nothing_passes_with_a_failed_probe_or_without_a_gpu(status, on_gpu):
    verdict, _, _ = judged(make_record(status=status, **({} if on_gpu else NO_GPU)))
    failed = any(found.failed for found in status.values())
    assert failed == (verdict in ("fail", "partial"))
    assert on_gpu or verdict != "pass"


PINS = {"nvidia-cudnn-cu13": "9.19.0.56", "nvidia-cublas": "13.1.0.3"}


@pytest.mark.parametrize(
    ("loaded", "fields", "words"),
    [
        ([library("cudnn", "9.19.0.56"), library("cudnn_ops", "9.14.0")], {}, "A mix of two"),
        ([library("cudnn", "9.14.0")], {"pins": PINS}, "has cuDNN 9.19.0.56"),
        ([library("cublas", "13")], {"pins": PINS}, "has cuBLAS 13.1.0.3"),
        ([library("cudnn", "9.19.0")], {"asked": {"cudnn": "9.14"}}, "has cuDNN 9.14"),
        ([library("cudnn", "9.10.2")], {"asked": {"cudnn": "9.1"}}, "has cuDNN 9.1,"),
        ([library("nvrtc", "13.2.86")], {"asked": {"cuda": "13.0"}}, "has CUDA 13.0"),
    ],
)
def test_other_libraries_than_those_asked_for_cannot_pass(loaded, fields, words):
    outcome = combine([make_record(loaded=[DRIVER, *loaded], **fields)])
    assert (outcome.verdict, outcome.finding.cause) == ("fail", "library-mismatch")
    assert words in outcome.finding.reason


def test_the_same_version_from_another_folder_passes():
    loaded = [DRIVER, library("cudnn", "9.19.0.56"), library("cudnn_ops", "9.19.0", "/usr/lib")]
    assert judged(make_record(loaded=loaded, pins=PINS))[0] == "pass"


def test_a_library_that_never_loaded_is_not_exercised():
    assert combine([make_record(asked={"cudnn": "9.19"})]).not_exercised == ["cudnn"]


def test_the_newest_result_of_each_probe_counts():
    failed = make_record(status={"pool/a": "wrong"})
    assert judged(failed, make_record(CORE, 1))[:2] == ("partial", "full")
    assert judged(failed, make_record(["pool/a"], 1))[:2] == ("pass", "full")
    assert judged(failed, make_record(CORE, 1, environment="other"))[:2] == ("pass", "core")


def test_a_changed_probe_voids_its_own_result_only():
    suite = {"core": dict.fromkeys(CORE, "k"), "full": {"pool/a": "new", "attention/a": "k"}}
    outcome = combine([make_record([], 1, suite=suite), make_record()])
    assert (outcome.tier, [p.id for p in outcome.probes]) == ("core", [*CORE, "attention/a"])


def test_passes_from_before_a_failure_to_start_do_not_come_back():
    history = make_record(), make_record([], 1, failure=BROKEN), make_record(["gru/a"], 2)
    assert judged(*history)[0] == "untested"


def test_no_error_prediction_or_cpu_record_hides_a_gpu_measurement():
    later = [
        make_record([], 1, basis="error", failure=BROKEN),
        make_record([], 2, basis="predicted", prediction=BROKEN),
        make_record(minute=3, **NO_GPU),
    ]
    found = outcomes(sorted([make_record(), *later], key=newest_first))
    assert [(o.record.host.gpu, o.verdict) for o in found] == [("", "cpu-only"), ("H100", "pass")]


def test_an_error_is_over_once_the_cell_is_measured():
    error = make_record([], basis="error", failure=BROKEN, host={"name": "local"})
    assert [o.verdict for o in outcomes([make_record(minute=1), error])] == ["pass"]


def test_a_measurement_that_beats_its_prediction_says_so():
    assert "rules exclude it" in combine([make_record(prediction=BROKEN)]).disagreement


def test_records_survive_the_disk_and_damaged_ones_are_left_alone(tmp_path):
    record = make_record(status={"pool/a": "wrong"})
    Store(tmp_path, print).add(record)
    (file,) = tmp_path.glob("cell/*.json")
    data = json.loads(file.read_text())
    file.write_text(json.dumps(data | {"from_the_future": 1}))
    file.with_name("cut.json").write_text(file.read_text()[:200])
    file.with_name("newer.json").write_text(json.dumps(data | {"format": 2}))
    warnings = []
    assert Store(tmp_path, warnings.append).records() == [record]
    assert ["cut short" in warnings[0], "newer gpumatrix" in warnings[1]] == [True, True]


def test_the_committed_table_is_made_from_the_committed_records(project):
    done = project.run("table", "--results", ROOT / "results")
    assert (done.stdout, done.stderr) == ((ROOT / "results/matrix.md").read_text(), "")


def with_command(device, **fields):
    record = make_record(**fields)
    result = record.probes[0].model_copy(update={"id": "command/unit", "device": device})
    suite = record.suite | {"core": record.suite["core"] | {"command/unit": "k"}}
    return combine([record.model_copy(update={"probes": (*record.probes, result), "suite": suite})])


def test_a_command_that_never_touched_the_gpu_is_no_pass_on_its_own():
    outcome = with_command("cpu")
    assert (outcome.verdict, remarks(outcome)) == ("pass", ["command/unit did not touch the GPU."])
    assert replace(outcome, patterns=("command",)).verdict == "cpu-only"


def test_a_bug_in_the_framework_does_not_mark_the_users_checks_but_a_wrong_library_does():
    buggy = with_command("gpu", status={"gru/a": "wrong"})
    mixed = with_command("gpu", asked={"cudnn": "9.14"}, loaded=[DRIVER, library("cudnn", "9.19")])
    own = [replace(outcome, patterns=("command",)) for outcome in (buggy, mixed)]
    assert (buggy.verdict, [(o.verdict, o.tier) for o in own]) == (
        "fail",
        [("pass", "core"), ("fail", "core")],
    )


@pytest.mark.parametrize(("loaded", "cause"), [("9.10.2", None), ("9.19.0", "library-mismatch")])
def test_a_library_must_be_the_one_in_a_conda_lock(loaded, cause):
    record = make_record(pins={"libcudnn": "9.10.2.21"}, loaded=[library("cudnn", loaded)])
    found = libraries.mismatch(record.requested, record.pins, record.loaded)
    assert (found and found.cause) == cause
