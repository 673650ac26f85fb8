import html
import re

import pytest
from docutils import nodes
from docutils.core import publish_doctree
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from publishing import (
    BROKEN,
    NO_GPU,
    TOO_OLD,
    cells_of,
    library_records,
    of_library,
    on,
    predicted,
    store,
    torch,
)

from gpumatrix.knowledge.signatures import diagnose
from gpumatrix.probing import junit
from gpumatrix.reports import axes, table
from gpumatrix.reports.grid import Layout, grids
from gpumatrix.reports.summary import summaries
from gpumatrix.results.outcome import outcomes
from gpumatrix.results.store import read_outcomes
from gpumatrix.util.errors import BadInput
from gpumatrix.util.text import plain
from support import DRIVER, ROOT, library, make_record

MARKUP = st.sampled_from(
    [*"\\`*_[]()<>|&#!:.-+=~@$'\" \n\t•", "a", "1", "é", "http://a.b", "..", "::", "<b>", "&lt;"]
)
TEXTS = st.lists(MARKUP, min_size=1, max_size=8).map("".join).filter(plain)
DAY = 24 * 60


def rows(*records, down=None, across=None):
    cells = cells_of(*records)
    return rows_in(table.text_of(cells, table.MARKDOWN, Layout.parse(down, across, cells)))


def rows_in(text):
    lines = (line for line in text.splitlines() if line.startswith("| "))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def with_cudnn(version, cudnn, **fields):
    resolved = {"version": version, "cuda": "13.0", "cudnn": cudnn}
    own = {"cell": f"{version}-{cudnn}", "resolved": resolved}
    own["loaded"] = [DRIVER, library("cudnn", cudnn)]
    return torch(version, "13.0", {"cudnn": cudnn[:4]}, **own | fields)


def test_the_axis_that_varies_is_the_columns_and_one_release_has_one_label():
    never_locked = {"basis": "predicted", "prediction": TOO_OLD, "probes": []}
    assert rows(
        with_cudnn("2.9.1", "9.14"),
        with_cudnn("2.9.1", "9.19.1.2", status={"pool/a": "wrong"}),
        with_cudnn("2.10.0", "9.14.0.64"),
        with_cudnn("2.10.0", "9.19", **never_locked).model_copy(update={"pins": {}}),
    ) == [
        ["release", "cuDNN 9.14.0", "cuDNN 9.19.1"],
        ["torch 2.9.1", "✓ pass (full)", "◐ partial (full)<br>wrong results: pool [1]"],
        ["torch 2.10.0", "✓ pass (full)", "⊘ incompatible<br>driver too old [2]"],
    ]


def test_a_measured_series_is_not_taken_for_a_later_patch():
    cells = cells_of(with_cudnn("2.9.1", "9.19"), with_cudnn("2.10.0", "9.19.1"))
    assert {labels["cudnn"] for labels in axes.labels(cells)} == {"9.19", "9.19.1"}


def test_where_any_columns_would_be_half_blank_it_is_a_list():
    assert rows(torch("2.9.1", "12.6"), torch("2.11.0", "13.0")) == [
        ["release", "CUDA", "result"],
        ["torch 2.9.1", "12.6", "✓ pass (full)"],
        ["torch 2.11.0", "13.0", "✓ pass (full)"],
    ]


def is_mostly_filled(grid):
    squares = [square for row in grid.rows for square in row.squares]
    return 3 * sum(map(bool, squares)) >= 2 * len(squares)


def test_no_table_of_the_projects_own_records_is_mostly_blank():
    drawn = grids(summaries(read_outcomes(ROOT / "results")))
    assert all(map(is_mostly_filled, drawn))
    assert [grid.predicted for grid in drawn] == sorted(grid.predicted for grid in drawn)


@settings(max_examples=60)
@given(st.sets(st.tuples(*[st.integers(0, 2)] * 4), min_size=1, max_size=20))
def test_no_automatic_table_is_mostly_blank_or_folds_two_stacks(choices):
    records = [
        torch(
            f"2.{minor}.0",
            f"12.{cuda}",
            {"python": f"3.1{python}"},
            cell=f"c{minor}{cuda}{python}{gpu}",
            resolved={},
            **on(f"GPU{gpu}", "580", "9.0"),
        )
        for minor, cuda, python, gpu in choices
    ]
    drawn = grids(cells_of(*records))
    assert all(map(is_mostly_filled, drawn))
    sizes = [len(square) for grid in drawn for row in grid.rows for square in row.squares if square]
    assert sizes == [1] * len(records)


def test_a_librarys_table_names_it_and_has_release_by_python_with_counts_and_the_error(project):
    refused = "⊘ incompatible<br>ours requires Python &gt;=3.10, not 3.9 [1]"
    failed = f"✗ fail (on the CPU)<br>1 error<br>{BROKEN} [2]"
    store(project.folder, *library_records())
    text = project.run("table", "--probe=command").stdout
    assert rows_in(text) == [
        ["release", "CUDA", "Python 3.9", "Python 3.11", "Python 3.12"],
        ["torch 2.11.0", "13.0", refused, *["○ cpu-only<br>3 passed"] * 2],
        ["torch 2.16.0", "13.2", refused, failed, failed],
    ]
    assert "These are the results of ours 1.0's own tests.\n\n## ours 1.0 without a GPU\n" in text
    assert not re.search("probe|user-code|tier|core", text, re.IGNORECASE)


def test_packages_that_follow_from_the_python_do_not_split_a_row():
    def with_numpy(record):
        minor = record.requested["python"][-1]
        pins = record.pins and record.pins | {"numpy": f"2.{minor}", "pytest": f"9.{minor}"}
        asked = record.requested | {"numpy": "latest", "pytest": "latest"}
        return record.model_copy(update={"requested": asked, "pins": pins})

    heading, *body = rows(*map(with_numpy, library_records()))
    assert (heading[1:3], len(body)) == (["CUDA", "Python 3.9"], 2)


def test_the_error_itself_is_shown_and_not_what_gpumatrix_makes_of_it():
    error = "ModuleNotFoundError: No module named 'requests'"
    explained = diagnose(error, junit.unmarked(f"E   {error}"), "").reason
    assert (explained.count(error), explained.startswith(error)) == (1, False)
    assert rows(of_library("2.16", "3.12", explained))[1][-1].endswith(f"error<br>{error} [1]")


def test_one_python_is_still_named():
    text = table.text_of(cells_of(of_library("2.11", "3.12")), table.MARKDOWN)
    assert "With Python 3.12, CUDA 13.0:" in text


def test_the_legend_says_what_each_env_sets():
    text = table.text_of(
        cells_of(
            make_record(cell="a", asked={"env": "stock"}),
            make_record(asked={"env": "libpath"}, env={"LD_LIBRARY_PATH": "{site_packages}/lib"}),
        ),
        table.TERMINAL,
    )
    assert text.splitlines()[-2:] == [
        "- env libpath: run with LD_LIBRARY_PATH=<site-packages>/lib",
        "- env stock: run with no variable set",
    ]


def test_a_square_of_two_cells_shows_the_worse():
    _, row = rows(make_record(cell="a"), make_record(cell="b", status={"gru/a": "wrong"}))
    assert row[-1].startswith("✗ fail (full), worst of 2<br>wrong results: gru [1]")


def test_each_gpu_and_driver_has_its_own_table_and_a_failure_has_its_cause():
    other = {"name": "local", "gpu": "H100", "driver": "590.44.01", "capability": "9.0"}
    loaded = [DRIVER | {"version": "590.44.01"}]
    records = [make_record(), make_record(host=other, loaded=loaded, status={"gru/a": "wrong"})]
    text = table.document(summaries(outcomes(records)))
    assert "## H100, driver 580.95.05\n" in text
    assert (
        "\n1. gru/a failed: y is off. Probes: 5 pass, 1 wrong.\n" in text.partition("590.44.01")[2]
    )
    assert "## Legend" in text


def test_a_users_text_stays_text():
    hostile = "<script>|[x](y)\n# `h` *b*"
    failure = {"cause": "unknown", "reason": hostile}
    records = [make_record(cell="a", asked={"name": hostile}, failure=failure), make_record()]
    text = table.document(summaries(outcomes(records)))
    assert text.count(r"&lt;script&gt;\|\[x\](y) \# \`h\` \*b\*") == 2
    assert "<script" not in text


def with_text(text):
    failure = {"cause": "unknown", "reason": text}
    return cells_of(
        make_record(cell="a", asked={"name": text}, failure=failure),
        make_record(asked={"name": "z"}),
    )


@given(TEXTS)
def test_any_text_comes_out_of_a_markdown_parser_as_it_went_in(text):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    page = parser.render(table.text_of(with_text(text), table.MARKDOWN))
    label = re.findall(r"<td>([^<]*)</td>\n<td>✗", page)
    note = re.findall(r"<ol>\n<li>([^<]*) Probes: 6 pass.</li>\n</ol>", page)
    assert list(map(html.unescape, label)) == [plain(text)]
    assert list(map(html.unescape, note)) == [plain(text.rstrip(". ") + ".")]


@settings(max_examples=50)
@given(TEXTS)
def test_any_text_comes_out_of_docutils_as_it_went_in(text):
    source = table.text_of(with_text(text), table.RST)
    tree = publish_doctree(source, settings_overrides={"halt_level": 2})
    (failed,) = (row for row in tree.findall(nodes.row) if "✗" in row.astext())
    assert failed[1].astext() == plain(text)
    assert failed[2].astext() == "✗ fail (full)\n\ndoes not start [1]"
    (notes,) = tree.findall(nodes.enumerated_list)
    assert notes.astext() == plain(text.rstrip(". ") + ". Probes: 6 pass.")
    assert not [*tree.findall(nodes.reference), *tree.findall(nodes.emphasis)]


def test_docutils_reads_every_verdict_as_text():
    error = make_record(cell="e", basis="error", failure=TOO_OLD)
    records = [
        error,
        torch("2.9.1", "12.8", **NO_GPU),
        predicted(torch("2.8.0", "12.8"), "T4", "535"),
    ]
    text = publish_doctree(table.text_of(cells_of(*records), table.RST)).astext()
    assert {"! error", "? untested", "○ cpu-only (full)"} <= set(text.splitlines())


def test_machines_that_share_their_stacks_are_columns_and_predictions_come_apart():
    measured = torch("2.11.0", "13.0", asked={"version": "2.11", "base": "ours:3.12"})
    vague = {"resolved": {"version": "2.11", "cuda": "13.0"}}
    elsewhere = measured.model_copy(update={"requested": measured.requested | {"base": "theirs"}})
    assert rows(
        predicted(elsewhere, "T4", "535", TOO_OLD, **vague),
        predicted(elsewhere, "L4", "580", **vague),
        torch("2.11.0", "13.0", status={"gru/a": "wrong"}, **NO_GPU),
        measured,
        torch("2.11.0", "13.0", **on("B200", "590", "10.0")),
    ) == [
        ["release", "B200<br>driver 590", "H100<br>driver 580.95.05", "No GPU"],
        [
            *("torch 2.11.0", "✓ pass (full)", "✓ pass (full)"),
            "✗ fail (full, on the CPU)<br>wrong results: gru [1]",
        ],
        ["release", "T4<br>driver 535<br>(as declared)", "L4<br>driver 580<br>(as declared)"],
        ["torch 2.11.0", "⊘ incompatible<br>driver too old [1]", "? untested"],
    ]


def test_chosen_axes_fold_the_others_to_the_worst_verdict_and_the_lowest_tier():
    core = ("transfer/a", "elementwise/a", "matmul/a", "gru/a")
    assert rows(
        torch("2.9.1", "12.6"),
        torch("2.9.1", "12.8", ran=core),
        torch("2.10.0", "12.6"),
        torch("2.10.0", "12.8", status={"pool/a": "wrong"}),
        down="Python",
        across="version",
    ) == [
        ["Python", "version 2.9.1", "version 2.10.0"],
        [
            "3.12",
            "✓ pass (core), worst of 2",
            "◐ partial (full), worst of 2<br>wrong results: pool [1]",
        ],
    ]


AXES = st.lists(
    st.sampled_from(["version", "cuda", "cudnn", "python", "gpu", "machine"]), unique=True
)


@settings(max_examples=60)
@given(
    AXES, st.integers(0, 6), st.lists(st.tuples(*[st.integers(0, 2)] * 4), min_size=1, max_size=9)
)
def test_any_layout_holds_each_cell_once_and_no_pass_hides_anything(names, split, choices):
    kinds = [{}, {"status": {"gru/a": "wrong"}}, NO_GPU]
    records = [
        torch(f"2.{minor}.0", f"12.{cuda}", cell=f"c{n}", **kinds[kind])
        for n, (minor, cuda, kind, _) in enumerate(choices)
    ]
    records += [predicted(r, "T4", "535") for r, c in zip(records, choices, strict=True) if c[3]]
    drawn = grids(cells_of(*records), Layout(tuple(names[:split]), tuple(names[split:])))
    squares = [square for grid in drawn for row in grid.rows for square in row.squares if square]
    assert sorted(c.id for square in squares for c in square) == sorted(r.cell for r in records)
    for square in squares:
        assert table.verdict_line(square).startswith("pass") == all(
            cell.verdict == "pass" for cell in square
        )


@pytest.mark.parametrize(
    ("down", "across", "message"),
    [
        ("pyton", None, "no cell has an axis 'pyton'; did you mean 'python'"),
        ("", None, "no cell has an axis ''"),
        ("cuda", "python,CUDA", "cuda is in both"),
    ],
)
def test_a_bad_axis_is_named(down, across, message):
    with pytest.raises(BadInput, match=message):
        rows(make_record(), down=down, across=across)


def test_a_cell_is_stale_beside_much_newer_ones_or_a_newer_release_of_the_project():
    def of(version):
        return {"name": "ours", "version": version}

    cells = cells_of(
        make_record(cell="a", minute=0),
        make_record(cell="b", minute=10 * DAY),
        make_record(cell="c", minute=99 * DAY, project=of("1.9")),
        make_record(cell="d", minute=100 * DAY, project=of("1.10")),
        predicted(make_record(cell="e"), "T4", "535", minute=900 * DAY),
    )
    assert [cell.stale for cell in cells] == [
        "It was measured 100 days before the newest measurement.",
        "",
        "It was measured with ours 1.9, not 1.10.",
        "",
        "",
    ]
    assert "✓ pass (full), stale" in table.text_of(cells, table.MARKDOWN)
