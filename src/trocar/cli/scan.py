"""`trocar scan`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, show
from trocar.core.errors import InputError
from trocar.core.files import refuse_overwriting
from trocar.studies.report import Report

app = new_app()


@app.callback()
def main() -> None:
    """Build 3D volumes from tracked ultrasound."""


@app.command()
def reconstruct(
    sweep: Annotated[Path, typer.Argument(help="A PLUS sequence, bag or recording.")],
    config: Annotated[Path, typer.Option(metavar="PLUS.xml", help="The calibration and the settings.")],
    output: OutputOption,
    tracker: Annotated[Path | None, typer.Option(help="The poses, if they are a file of their own.")] = None,
    lag: Annotated[float, typer.Option(metavar="S", help="lag_s from 'trocar sync VIDEO TRACKER'.")] = 0.0,
    reference_frame: Annotated[
        str | None, typer.Option(metavar="FRAME", help="The volume's frame, in place of the XML's.")
    ] = None,
    pose: Annotated[
        list[str] | None, typer.Option(metavar="NAME=STREAM", help="As in ProbeToTracker=/ndi/probe.")
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="STREAM", help="Which, if it has several videos.")
    ] = None,
    coordinates: Annotated[
        Literal["lps", "ras"] | None,
        typer.Option(help="How that frame's axes are meant; lps unless it is RAS."),
    ] = None,
    exact_mean: Annotated[bool, typer.Option("--exact-mean", help="Round once, not as PLUS does.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Build a volume (.mha or .nrrd) from a tracked sweep."""
    from trocar.formats.address import Address
    from trocar.formats.volumes import require_raster_name, write_volume
    from trocar.procedures import scan

    require_raster_name(output)
    refuse_overwriting(output, *(Address.parse(path).file for path in (sweep, config, tracker) if path))
    if any("=" not in pair for pair in pose or ()):
        raise InputError("--pose needs a name and a stream", "Write them as in ProbeToTracker=/ndi/probe")
    result = scan.reconstruct(
        sweep,
        config,
        tracker=tracker,
        lag_s=lag,
        reference_frame=reference_frame,
        poses=dict(pair.split("=", 1) for pair in pose or ()),
        image=image,
        coordinates=coordinates,
        exact_mean=exact_mean,
    )
    volume = result.volume
    write_volume(output, volume)
    figures = {
        "size": volume.voxels.shape[::-1],
        "origin_mm": volume.origin_mm,
        "spacing_mm": volume.spacing_mm,
    }
    figures |= {name: value for name, value in result._asdict().items() if name != "volume"}
    show(Report("Volume", "your data", figures), as_json)
