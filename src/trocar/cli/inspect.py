"""`trocar inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, show
from trocar.core.errors import InputError
from trocar.formats.inspection import inspect
from trocar.formats.report import Report, evidence_of
from trocar.formats.sources import open_source

app = new_app()


@app.command()
def main(
    file: Annotated[Path, typer.Argument(help="A table, recording, PLUS or DICOM file, video, or bag.")],
    config: Annotated[
        list[Path] | None,
        typer.Option(metavar="PLUS.xml", help="Gives a sequence its scale. A second adds to the first."),
    ] = None,
    measure: Annotated[
        str | None, typer.Option(metavar="X,Y,X,Y", help="The distance between two pixels of a DICOM image.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List a file's streams with their rates, gaps, units and invalid samples."""
    found = inspect(file, config)
    if measure is not None:
        from trocar.formats.dicom import distance_mm

        try:
            left, top, right, bottom = map(float, measure.split(","))
        except ValueError:
            raise InputError("--measure needs two pixels", "Write them as in 459,290,498,301") from None
        found["distance_mm"] = distance_mm(open_source(file), (left, top), (right, bottom))
    notes = found.pop("notes")
    tables = {name: found.pop(name) for name in list(found) if isinstance(found[name], list)}
    show(Report("Contents", evidence_of(file), found, tables, notes), as_json)
