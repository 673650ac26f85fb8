"""The support table: as Markdown, as reStructuredText, or for a terminal."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from tabulate import tabulate

from gpumatrix.model.axes import title_of
from gpumatrix.model.terms import Verdict
from gpumatrix.reports import axes, captions, words
from gpumatrix.reports.captions import cause_line as cause_line
from gpumatrix.reports.grid import AUTOMATIC, RELEASE, Grid, Layout, Square, grids
from gpumatrix.reports.summary import Summary, on_record, with_staleness
from gpumatrix.results.store import Store
from gpumatrix.util import storage
from gpumatrix.util.text import plain

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#!@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|(?<=\w):(?=//)")
_MARKDOWN_LIST_MARK = re.compile(r"^(\d{1,9}(?=[.)](?: |$))|(?=[-+]))")
_RST_SYNTAX = re.compile(r"[\\`*|_@]|:(?=\S|$)")
_RST_BLOCK_MARK = re.compile(r"^(?=\W|\w+[.)](?: |$))")

Lines = list[str]


def escape_markdown(text: str) -> str:
    text = plain(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKDOWN_LIST_MARK.sub(r"\1\\", _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text))


def escape_rst(text: str) -> str:
    # A backslash and a space come to nothing, and keep a line from opening a list or directive.
    text = _RST_SYNTAX.sub(r"\\\g<0>", plain(text))
    return _RST_BLOCK_MARK.sub(r"\\ ", text) if text[:1].isascii() or text[0] in "•‣⁃" else text  # noqa: RUF001


def _tabulated(form: str, line_break: str) -> Callable[[list[list[Lines]]], str]:
    def draw(rows: list[list[Lines]]) -> str:
        headers, *body = ([line_break.join(lines) for lines in row] for row in rows)
        return tabulate(body, headers, tablefmt=form, disable_numparse=True)

    return draw


def _list_table(rows: list[list[Lines]]) -> str:
    text = [".. list-table::", "   :header-rows: 1", ""]
    for row in rows:
        for position, lines in enumerate(row):
            content = "\n       ".join(f"| {line}" if lines[1:] else line for line in lines)
            text.append(f"   {' ' if position else '*'} - {content}".rstrip())
    return "\n".join(text)


@dataclass(frozen=True)
class Style:
    draw: Callable[[list[list[Lines]]], str]
    heading: str  # A template.
    escape: Callable[[str], str]


MARKDOWN = Style(_tabulated("github", "<br>"), "## {}", escape_markdown)
RST = Style(_list_table, "**{}**", escape_rst)
TERMINAL = Style(_tabulated("rounded_grid", "\n"), "{}", plain)
# Inside the user's own page, headings would upset its outline.
EMBEDDED_MARKDOWN = replace(MARKDOWN, heading="**{}**")


def verdict_line(square: Square, always_with_tier: bool = True) -> str:
    """Such as "fail (core), 3 known faults, worst of 2"."""
    worst = square[0]
    tier = worst.tier if always_with_tier else captions.depth(worst)
    depth = [*filter(None, [tier, "on the CPU" if worst.failed_on_cpu else ""])]
    parts = [f"{worst.verdict} ({', '.join(depth)})" if depth else worst.verdict]
    parts += filter(None, [words.known_faults(worst.faults)])
    parts += ["stale"] if worst.stale else []
    parts += [f"worst of {len(square)}"] if len(square) > 1 else []
    return ", ".join(parts)


def _note(cell: Summary) -> str:
    merely_not_run = cell.verdict == Verdict.UNTESTED and cell.predicted
    if merely_not_run or not (cell.remarks or cell.stale):
        return ""
    tally = f"Probes: {cell.tally}." if cell.tally and not (cell.tests and cell.tests.alone) else ""
    return " ".join(
        filter(None, [*cell.remarks, cell.stale, tally, words.readable(cell.finding.fix)])
    )


def _square(square: Square, notes: dict[str, int] | None, style: Style) -> Lines:
    if not square:
        return []
    marks = []
    if notes is not None:
        said = dict.fromkeys(filter(None, map(_note, square)))
        marks = [f"[{notes.setdefault(note, len(notes) + 1)}]" for note in said]
    below = " ".join(filter(None, [style.escape(cause_line(square[0])), *marks]))
    top = f"{words.LEGEND[square[0].verdict][0]} {verdict_line(square, always_with_tier=False)}"
    return [*filter(None, [top, captions.tally(square[0]), below])]


def _row_headings(grid: Grid, are_asked: bool) -> list[list[str]]:
    """The titles, and then each row's labels. An axis that most rows lack joins the release."""
    rows = [dict(zip(grid.row_axes, row.labels, strict=True)) for row in grid.rows]

    def columns(names: Sequence[str]) -> list[list[str]]:
        return [[*map(title_of, names)], *([axes.shown(a, row[a]) for a in names] for row in rows)]

    if are_asked or grid.row_axes[:2] != RELEASE:
        return columns(grid.row_axes)
    others = grid.row_axes[2:]
    rare = [a for a in others if a == "env" or 2 * sum(bool(row[a]) for row in rows) <= len(rows)]
    first = ["release"]
    for row in rows:
        details = (line for axis in rare for line in axes.heading(axis, row[axis]))
        first.append(", ".join([f"{row['framework']} {row['version']}".strip(), *details]))
    rest = columns([axis for axis in others if axis not in rare])
    return [[name, *labels] for name, labels in zip(first, rest, strict=True)]


def _drawn(grid: Grid, layout: Layout, notes: dict[str, int] | None, style: Style) -> str:
    def escaped(lines: Sequence[str]) -> Lines:
        return [style.escape(line) for line in lines if line]

    titles, *labels = _row_headings(grid, bool(layout.rows))
    headers = [*([title] for title in titles), *grid.headings]
    rows = [
        [escaped([label]) for label in own] + [_square(s, notes, style) for s in row.squares]
        for own, row in zip(labels, grid.rows, strict=True)
    ]
    return style.draw([list(map(escaped, headers)), *rows])


def provenance(cells: Sequence[Summary]) -> str:
    records = [cell.record for cell in cells if cell.measured]
    if not records:
        return ""
    days = sorted({f"{record.time:%Y-%m-%d}" for record in records})
    when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
    *others, last = sorted({words.RUNTIMES.get(r.runtime, r.runtime) for r in records})
    where = " and ".join(filter(None, [", ".join(others), last]))
    text = f"Measured {when}, in {where}."
    if any(record.source == "wheelhouse" for record in records):
        text += " Wheels came from a local wheelhouse, so their hashes may not be the index's."
    return text


def _legend(cells: Sequence[Summary], style: Style) -> Iterator[str]:
    shown = {cell.verdict for cell in cells}
    for verdict, (symbol, _) in reversed(words.LEGEND.items()):
        if verdict in shown:
            yield f"- {symbol} {verdict}: {captions.meaning(verdict, cells)}"
    for word, meaning in captions.glossary(cells):
        yield f"- {style.escape(f'{word}: {meaning}')}"


def text_of(
    cells: Sequence[Summary], style: Style, layout: Layout = AUTOMATIC, notes: bool = True
) -> str:
    """The tables with their notes, and a legend of the words in them."""
    blocks = [style.escape(captions.scope(cells))]
    for _, of_machine in groupby(grids(cells, layout), lambda grid: grid.machine or id(grid)):
        section = list(of_machine)
        numbered: dict[str, int] = {}
        if title := captions.title(section[0]):
            blocks.append(style.heading.format(style.escape(title)))
        for shared, alike in groupby(section, captions.shared):
            blocks.append(style.escape(f"With {shared}:" if shared else ""))
            blocks += [_drawn(grid, layout, numbered if notes else None, style) for grid in alike]
        blocks.append("\n".join(f"{n}. {style.escape(note)}" for note, n in numbered.items()))
        blocks.append(style.escape(provenance([cell for grid in section for cell in grid.cells])))
    blocks += [style.heading.format("Legend"), "\n".join(_legend(cells, style))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def document(cells: Sequence[Summary], layout: Layout = AUTOMATIC, notes: bool = True) -> str:
    """The whole of results/matrix.md."""
    notice = "<!-- Generated by gpumatrix from the records in this folder. -->"
    return f"# Support matrix\n\n{notice}\n\n{text_of(cells, MARKDOWN, layout, notes)}"


def write(store: Store) -> None:
    with storage.exclusive(str(store.folder.resolve())):
        cells = with_staleness(on_record(store))
        storage.write_atomically(store.folder / "matrix.md", document(cells))
