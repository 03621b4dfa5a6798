"""`trocar report`."""

from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.formats.report import FigureFormat
from trocar.studies.recorded.report import report_runs

app = new_app()


@app.command(no_args_is_help=True)
def main(
    recordings: Annotated[list[Path], typer.Argument(help="One recording, or several to compare.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT.html",
            help="Save a page, and beside it a folder OUT_files with each figure, and each table as CSV.",
        ),
    ] = None,
    figures: Annotated[FigureFormat, typer.Option(help="The format of the figures in that folder.")] = "svg",
    truth: Annotated[
        list[str] | None,
        typer.Option(metavar="READING=STREAM", help="Score a reading against a stream that was recorded."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Outcomes, errors, states, alarms and stream health, from recordings."""
    if output and output.suffix.lower() not in (".html", ".htm"):
        remedy = "End its name in .html. Figures and CSV files are saved beside it"
        raise InputError("the report is a web page", remedy, file=output)
    check_outputs([output], recordings)
    report = report_runs(*recordings, truths=dict(map(_pair, truth or ())))
    if output:
        report.save_files(output.with_name(f"{output.stem}_files"), figures)
    show(report, as_json, output)


def _pair(text: str) -> tuple[str, str]:
    reading, _, stream = map(str.strip, text.partition("="))
    if not (reading and stream):
        raise InputError(
            f"{text!r} is not a reading and a stream", "Write it as in --truth target_mm=reference"
        )
    return reading, stream
