"""`trocar export`."""

from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, check_outputs, show
from trocar.formats.report import Report, evidence_of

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
    """Save a recording as a table (.csv), or as a PLUS sequence (.igs.mha or .igs.nrrd) for 3D Slicer."""
    check_outputs([output], [recording])
    is_table = output.suffix.lower() == ".csv"
    show(_table(recording, output) if is_table else _sequence(recording, output, image), as_json)


def _table(recording: Path, output: Path) -> Report:
    from trocar.formats.table_export import exported_columns
    from trocar.formats.tables.writer import write_table

    columns, notes = exported_columns(recording)
    write_table(output, columns)
    figures = {"rows": len(columns["time_s"]), "columns": len(columns)}
    return Report("Table", evidence_of(recording), figures, notes=notes)


def _sequence(recording: Path, output: Path, image: str | None) -> Report:
    from trocar.formats.plus.writer import write_sequence
    from trocar.formats.sources import open_source
    from trocar.formats.volumes import require_raster_name

    require_raster_name(output, "End its name in .csv, .igs.mha or .igs.nrrd")
    source = open_source(recording)
    frames, fields = write_sequence(output, source, image)
    rows = [{"stream": stream, "field": field} for stream, field in fields.items()]
    return Report("PLUS sequence", evidence_of(recording), {"frames": frames}, {"fields": rows}, source.notes)
