"""`trocar export`."""

from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, check_outputs, show
from trocar.formats.plus.writer import write_sequence
from trocar.formats.report import Report, evidence_of
from trocar.formats.sources import open_source

app = new_app()


@app.command()
def main(
    recording: Annotated[Path, typer.Argument(help="A recording, or any file that 'trocar inspect' opens.")],
    output: OutputOption,
    image: Annotated[
        str | None, typer.Option(metavar="STREAM", help="Which, if it has several videos.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Save a recording as a PLUS sequence (.igs.mha or .igs.nrrd) for 3D Slicer."""
    check_outputs([output], [recording])
    source = open_source(recording)
    frames, fields = write_sequence(output, source, image)
    rows = [{"stream": stream, "field": field} for stream, field in fields.items()]
    report = Report(
        "PLUS sequence", evidence_of(recording), {"frames": frames}, {"fields": rows}, source.notes
    )
    show(report, as_json)
