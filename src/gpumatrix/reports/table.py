"""The support table: as Markdown, as reStructuredText, or for a terminal."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tabulate import tabulate

from gpumatrix.model.axes import title_of
from gpumatrix.model.record import Basis
from gpumatrix.model.terms import Cause, Verdict
from gpumatrix.reports import words
from gpumatrix.reports.grid import AUTOMATIC, Grid, Layout, Square, grids
from gpumatrix.reports.summary import Summary, summaries
from gpumatrix.results.outcome import Outcome, outcomes
from gpumatrix.results.store import Store
from gpumatrix.util import storage
from gpumatrix.util.text import plain

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#!@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|(?<=\w):(?=//)")
_MARKDOWN_LIST_MARK = re.compile(r"^(\d{1,9}(?=[.)](?: |$))|(?=[-+]))")
_RST_SYNTAX = re.compile(r"[\\`*|_@]|:(?=\S|$)")
_RST_BLOCK_MARK = re.compile(r"^(?=\W|\w+[.)](?: |$))")
_MAX_FAMILIES = 3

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
    whole_legend: bool = False


MARKDOWN = Style(_tabulated("github", "<br>"), "## {}", escape_markdown, whole_legend=True)
RST = Style(_list_table, "**{}**", escape_rst)
TERMINAL = Style(_tabulated("rounded_grid", "\n"), "{}", plain)
# Inside the user's own page, headings would upset its outline.
EMBEDDED_MARKDOWN = replace(MARKDOWN, heading="**{}**", whole_legend=False)


def verdict_line(square: Square) -> str:
    """Such as "fail (core), 3 known faults, worst of 2"."""
    worst = square[0]
    depth: list[str] = [worst.tier] if worst.tier else []
    depth += ["on the CPU"] if worst.failed_on_cpu else []
    parts = [f"{worst.verdict} ({', '.join(depth)})" if depth else worst.verdict]
    parts += filter(None, [words.known_faults(worst.faults)])
    parts += ["stale"] if worst.stale else []
    parts += [f"worst of {len(square)}"] if len(square) > 1 else []
    return ", ".join(parts)


def cause_line(cell: Summary) -> str:
    if cell.finding.cause == Cause.NONE or cell.verdict == Verdict.ERROR:
        return ""
    if cell.verdict != Verdict.PARTIAL:
        return cell.finding.cause
    families = cell.failed_families
    more = ["…"] if len(families) > _MAX_FAMILIES else []
    return f"{cell.finding.cause}: {', '.join(families[:_MAX_FAMILIES] + more)}"


def _note(cell: Summary) -> str:
    merely_not_run = cell.verdict == Verdict.UNTESTED and cell.record.basis == Basis.PREDICTED
    if merely_not_run or not (cell.remarks or cell.stale):
        return ""
    tally = f"Probes: {cell.tally}." if cell.tally else ""
    return " ".join(filter(None, [*cell.remarks, cell.stale, tally, cell.finding.fix]))


def _square(square: Square, notes: dict[str, int] | None, style: Style) -> Lines:
    if not square:
        return []
    marks = []
    if notes is not None:
        said = dict.fromkeys(filter(None, map(_note, square)))
        marks = [f"[{notes.setdefault(note, len(notes) + 1)}]" for note in said]
    below = " ".join(filter(None, [style.escape(cause_line(square[0])), *marks]))
    top = f"{words.LEGEND[square[0].verdict][0]} {verdict_line(square)}"
    return [top, below] if below else [top]


def _drawn(grid: Grid, notes: dict[str, int] | None, style: Style) -> str:
    def escaped(lines: Sequence[str]) -> Lines:
        return [style.escape(line) for line in lines if line]

    headers = [*([title_of(axis)] for axis in grid.row_axes), *grid.headings]
    rows = [
        [escaped([label]) for label in row.labels] + [_square(s, notes, style) for s in row.squares]
        for row in grid.rows
    ]
    return style.draw([list(map(escaped, headers)), *rows])


def provenance(cells: Sequence[Summary]) -> str:
    records = [cell.record for cell in cells if cell.measured]
    if not records:
        return ""
    days = sorted({f"{record.time:%Y-%m-%d}" for record in records})
    when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
    where = " and ".join(sorted({words.RUNTIMES.get(r.runtime, r.runtime) for r in records}))
    text = f"Measured {when}, in {where}."
    if any(record.source == "wheelhouse" for record in records):
        text += " Wheels came from a local wheelhouse, so their hashes may not be the index's."
    return text


def _legend(cells: Sequence[Summary], style: Style) -> Iterator[str]:
    shown = {cell.verdict for cell in cells}
    for verdict, (symbol, meaning) in reversed(words.LEGEND.items()):
        if verdict in shown or style.whole_legend:
            yield f"- {symbol} {verdict}: {meaning}"
    if any(words.known_faults(cell.faults) for cell in cells):
        yield f"- known faults: {words.KNOWN_FAULTS}"
    if any(cell.stale for cell in cells):
        yield f"- stale: {words.STALE[1]}"


def text_of(
    cells: Sequence[Summary], style: Style, layout: Layout = AUTOMATIC, notes: bool = True
) -> str:
    """The tables with their notes, and a legend of the verdicts in them."""
    blocks = [style.escape(words.scope(cells[0].patterns))] if cells else []
    for grid in grids(cells, layout):
        numbered: dict[str, int] = {}
        blocks += [style.heading.format(style.escape(grid.machine))] if grid.machine else []
        blocks.append(_drawn(grid, numbered if notes else None, style))
        blocks.append("\n".join(f"{n}. {style.escape(note)}" for note, n in numbered.items()))
        blocks.append(style.escape(provenance(grid.cells)))
    blocks += [style.heading.format("Legend"), "\n".join(_legend(cells, style))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def titled(markdown: str) -> str:
    notice = "<!-- Generated by gpumatrix from the records in this folder. -->"
    return f"# Support matrix\n\n{notice}\n\n{markdown}"


def document(outcomes: Sequence[Outcome]) -> str:
    """The whole of results/matrix.md."""
    return titled(text_of(summaries(outcomes), MARKDOWN))


def write(store: Store) -> None:
    with storage.exclusive(str(store.folder.resolve())):
        storage.write_atomically(store.folder / "matrix.md", document(outcomes(store.records())))
