"""Options and printing that commands share."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from trocar.cli.app import printable
from trocar.core.errors import InputError
from trocar.core.files import PathLike, refuse_overwriting, require_writable
from trocar.formats.address import Address
from trocar.formats.report import Report, cell, columns_of, heading, plain

BrowserOption = Annotated[bool, typer.Option("--browser/--no-browser", help="Open the page in a browser.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON and nothing else.")]
MaxLagOption = Annotated[
    float,
    typer.Option(
        "--max-lag", min=0, metavar="S", show_default=False, help="The most that the clocks differ."
    ),
]
OutputOption = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
PortOption = Annotated[int, typer.Option("--port", min=0, max=65535, help="The page's port; 0 takes any.")]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Save a self-contained page with plots.")
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Before any work, refuse outputs that are unwritable, or would replace an input or each other."""
    sources = [Address.parse(source).file for source in inputs if source]
    sources += [file for source in sources if source.is_dir() for file in source.iterdir()]
    taken = set()
    for output in filter(None, outputs):
        if (final := require_writable(output)) in taken:
            raise InputError("two outputs have the same name", "Give each its own", file=output)
        taken.add(final)
        refuse_overwriting(output, *sources)


def print_json(value: Any) -> None:
    print(json.dumps(plain(value), indent=1))


def show(report: Report, as_json: bool, page: Path | None = None) -> None:
    """Print a report, and save it as a page if one is named."""
    if page is not None:
        report.save_html(page)
    if as_json:
        print_json(report.as_json())
        return
    lines = [f"{report.title} ({report.evidence})"]
    figures = dict(report.figures)
    if report.verdict:
        lines.insert(0, str(report.verdict))
        figures = report.verdict.grounds() | figures
    lines += _aligned([[heading(name), cell(value)] for name, value in figures.items()])
    for name, rows in report.tables.items():
        if columns := columns_of(rows):
            cells = [[cell(row.get(column)) for column in columns] for row in rows]
            lines += ["", heading(name).capitalize(), *_aligned([list(map(heading, columns)), *cells])]
    if report.notes:
        lines += ["", *report.notes]
    print(printable("\n".join(lines)))


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [[text.replace("\n", "\\n") for text in row] for row in rows]  # A name cannot add a row.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
