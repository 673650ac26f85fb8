"""Commands that turn records into tables, badges and pages."""

import gc
import json
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gpumatrix.cli import shared
from gpumatrix.util.errors import BadInput, Exit

if TYPE_CHECKING:
    from gpumatrix.reports.grid import Layout
    from gpumatrix.reports.summary import Summary
    from gpumatrix.results.outcome import Outcome

Rows = Annotated[str | None, Option(metavar="AXIS,...", help="The axes down the side.")]
Columns = Annotated[str | None, Option(metavar="AXIS,...", help="The axes across the top.")]
Judges = Annotated[
    list[str] | None, Option("--probe", metavar="GLOB", help="Judge by these probes alone.")
]


class Format(StrEnum):
    MARKDOWN = "markdown"
    RST = "rst"
    CSV = "csv"
    JSON = "json"
    JUNIT = "junit"


class Schema(StrEnum):
    MATRIX = "matrix"
    RECORD = "record"


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode())  # The same bytes in any locale.


def _formatted(
    cells: list["Summary"],
    whole: list[tuple["Outcome", "Summary"]],
    form: Format,
    layout: "Layout",
    notes: bool,
) -> str:
    """`whole` has the probes too, for the formats that list them."""
    from gpumatrix.reports import data, grid, junit, spreadsheet
    from gpumatrix.reports import table as tables

    has_axes = layout != grid.AUTOMATIC
    match form:
        case Format.MARKDOWN:
            return tables.document(cells, layout, notes)
        case Format.RST:
            return tables.text_of(cells, tables.RST, layout, notes)
        case Format.CSV:
            return spreadsheet.pivot(cells, layout) if has_axes else spreadsheet.listing(cells)
        case Format.JUNIT if has_axes:
            raise BadInput(
                "--rows and --columns do not apply to JUnit, which has a suite for each cell."
            )
        case Format.JUNIT:
            return junit.report(whole)
        case Format.JSON:
            document = {
                "cells": [data.cell_json(o) | {"stale": cell.stale or None} for o, cell in whole],
                "judged_by": cells[0].patterns,
                "grids": data.grids_json(grid.fixed_grids(cells, layout)),
            }
            return json.dumps(document, indent=2) + "\n"


def table(
    records: shared.Records,
    patterns: Judges = None,
    form: Annotated[Format | None, Option("--format", help="Default: markdown.")] = None,
    rows: Rows = None,
    columns: Columns = None,
    notes: Annotated[bool, Option(help="Give each failure's reason below the table.")] = True,
    file: Annotated[
        Path | None, Option("--inject", metavar="FILE", help="Rewrite the table in this file.")
    ] = None,
    marker: Annotated[
        str, Option(metavar="NAME", help="It lies between NAME:start and NAME:end.")
    ] = "gpumatrix",
    check: Annotated[
        bool, Option("--check", help="With --inject: write nothing, and exit 1 if it is stale.")
    ] = False,
    as_json: shared.Json = False,
) -> Exit:
    """Print the table of the records, or keep it in a README."""
    from gpumatrix.reports import inject, summary
    from gpumatrix.reports import table as tables
    from gpumatrix.reports.grid import Layout

    own_format = file and (Format.RST if inject.is_rst(file) else Format.MARKDOWN)
    if check and not file:
        raise BadInput("--check needs --inject FILE, the file to check.")
    if file and form not in (None, own_format):
        raise BadInput(f"--format {form}: {file} takes {own_format}, going by its name.")
    if as_json and not file and form not in (None, Format.JSON):
        raise BadInput(f"Give --json or --format {form}, not both.")
    gc.disable()  # Records make many objects and no cycles, so collecting only costs time.
    form = own_format or (Format.JSON if as_json else form or Format.MARKDOWN)
    asked = records.folder, records.only or [], patterns or []
    whole = summary.selected_whole(*asked) if form in (Format.JSON, Format.JUNIT) else []
    cells = [cell for _, cell in whole] or summary.selected(*asked)
    layout = Layout.parse(rows, columns, cells)
    if not file:
        _write(_formatted(cells, whole, form, layout, notes))
        return Exit.DONE

    style = tables.RST if own_format == Format.RST else tables.EMBEDDED_MARKDOWN
    differed = inject.inject(file, marker, tables.text_of(cells, style, layout, notes), not check)
    written = differed and not check
    if as_json:
        shared.print_json({"file": str(file), "up_to_date": not differed, "written": written})
    if differed and check:
        print(f"The table in {file} is stale; run this again without --check.", file=sys.stderr)
        return Exit.FINDING
    print(f"Wrote {file}" if written else f"{file} is up to date.", file=sys.stderr)
    return Exit.DONE


def badge(
    records: shared.Records,
    patterns: Judges = None,
    label: Annotated[str, Option(metavar="TEXT", help="The words on the left.")] = "GPU",
) -> None:
    """Print a badge for the selected cells, as SVG."""
    from gpumatrix.reports import badge, summary

    _write(badge.svg(label, summary.selected(records.folder, records.only or [], patterns or [])))


def publish(
    records: shared.Records,
    out: Annotated[Path, Option(metavar="DIR", help="Where the site goes.")] = Path("site"),
    patterns: Judges = None,
    rows: Rows = None,
    columns: Columns = None,
    title: Annotated[str, Option(metavar="TEXT", help="The site's name.")] = "",
    scripts: Annotated[
        int, Option(metavar="N", min=0, help="Write scripts for at most this many failing probes.")
    ] = 64,
    as_json: shared.Json = False,
) -> None:
    """Write a static site, from the records alone."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Each core has a process of its own.
    from gpumatrix.reports.grid import Layout
    from gpumatrix.reports.website import folder, pages, reading
    from gpumatrix.reports.website.scripts import written
    from gpumatrix.workflows.repro import shared as writer

    gc.disable()  # Millions of objects and no cycles, so collecting is all cost.
    folder.require_apart(out, records.folder)
    entries = reading.read(records.folder, records.only or [], patterns or [])
    layout = Layout.parse(rows, columns, [entry.cell for entry in entries])
    files = pages.site(entries, layout, title, written(entries, writer, scripts, out), out)
    change = folder.synchronize(out, files)
    index = out / "index.html"
    if as_json:
        cells = [{"id": entry.cell.id, "page": entry.page} for entry in entries]
        shared.print_json({"index": str(index), "cells": cells, **change._asdict()})
    print(f"Wrote {index}", file=sys.stderr)


def schema(name: Annotated[Schema, Argument(metavar="matrix|record")]) -> None:
    """Print the JSON Schema of matrix.yaml, or of a record."""
    from gpumatrix.reports import json_schemas

    document = json_schemas.of_matrix() if name == Schema.MATRIX else json_schemas.of_record()
    _write(json.dumps(document, indent=2) + "\n")
