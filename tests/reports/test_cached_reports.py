"""What tables and sites keep in the cache never changes an answer."""

import random
import shutil

from publishing import DAY, publish_folder, store, torch

from gpumatrix.probes import judge
from gpumatrix.reports import summary, table
from gpumatrix.results import by_cell
from gpumatrix.results.store import Store
from gpumatrix.util import shelf

RELEASES = [(f"2.{minor}.0", cuda) for minor in range(11) for cuda in ("12.6", "12.8")]


def reports(results, out):
    publish_folder(results, out)
    files = {str(f.relative_to(out)): f.read_bytes() for f in out.rglob("*") if f.is_file()}
    return files, table.text_of(summary.selected(results, [], []), table.MARKDOWN)


def test_after_any_change_or_damage_they_are_as_with_no_cache(tmp_path, monkeypatch):
    results, chance = tmp_path / "results", random.Random(0)
    store(tmp_path, *(torch(*release) for release in RELEASES))

    def fail_a_neighbour():
        store(tmp_path, torch("2.5.0", "12.6", minute=1, status={"gru/a": "wrong"}))

    def make_the_others_stale():
        store(tmp_path, torch("2.1.0", "12.8", minute=100 * DAY))

    def edit_in_place():
        (record,) = results.glob("torch2.3.0-cu12.6/*.json")
        record.write_text(record.read_text().replace('"status": "pass"', '"status":"wrong"'))

    def remove_a_cell():
        shutil.rmtree(results / "torch2.4.0-cu12.8")

    def damage():
        for file in tmp_path.glob("kept/reports/*/*"):
            content = bytearray(file.read_bytes())
            content[chance.randrange(len(content))] ^= 1
            file.write_bytes(content[: chance.choice([0, 3, None])])

    for change in (
        list,
        fail_a_neighbour,
        make_the_others_stale,
        edit_in_place,
        remove_a_cell,
        damage,
    ):
        change()
        monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / "kept"))
        cached = reports(results, tmp_path / "site")
        monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / f"empty-{change.__name__}"))
        assert cached == reports(results, tmp_path / change.__name__), change.__name__


def test_a_change_to_the_probes_counts_as_one_to_gpumatrix():
    assert judge.__file__ in shelf.own_files()


def test_only_a_changed_cell_is_read_again(tmp_path):
    read = []

    def noted(outcome, _):
        read.append(outcome.id)

    store(tmp_path, *(torch(*release) for release in RELEASES))
    by_cell.of_each_outcome(Store(tmp_path / "results"), [], noted)
    store(tmp_path, torch("2.5.0", "12.6", minute=1))
    assert len(by_cell.of_each_outcome(Store(tmp_path / "results"), [], noted)) == len(RELEASES)
    assert read[len(RELEASES) :] == ["torch2.5.0-cu12.6"]


def test_a_run_rewrites_its_table_without_reading_the_cells_that_it_left_alone(
    tmp_path, monkeypatch
):
    results = tmp_path / "results"
    store(tmp_path, *(torch(*release) for release in RELEASES))
    table.write(Store(results))
    written = (results / "matrix.md").read_text()
    (results / "matrix.md").unlink()
    monkeypatch.delattr(Store, "_load")
    table.write(Store(results))
    assert (results / "matrix.md").read_text() == written
    assert "torch 2.10.0" in written
